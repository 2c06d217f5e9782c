/* How the probe reaches a server. measure.c takes every transport through the same steps, and
 * knows nothing of sockets or of the TLS library. */
#pragma once

#include "probe/connection.h"

/* From `dial` on, a step that returns false has failed the record. */
struct client_transport {
    const char *name; /* the record's `transport` */

    /* What it can do. One that carries no requests has no `send`. */
    bool can_starttls, has_tls13_only;
    bool is_connectionless;    /* its socket always connects, so a closed port shows only later */
    int64_t most_offer_bytes;  /* of key shares and padding, or 0 for no limit */
    const char *retried_label; /* for a server that makes the client prove its address, or NULL */

    /* Makes an arm ready, or says why not. `warm_up` runs its code once, so that the first timed
     * connection is like the others, and may be NULL. */
    bool (*prepare)(struct offer *offer, const struct probe_settings *settings,
                    X509_STORE *authorities, const struct record *identity);
    bool (*warm_up)(const struct arm *arm);

    /* Prepares all that it can before the clock starts, then connects. */
    bool (*dial)(struct connection *connection, bool resume);

    /* Sets the record's time, sizes and groups. */
    bool (*shake_hands)(struct connection *connection);

    /* The exchange, or NULL for a transport that carries no requests. `receive` returns the count,
     * or -1 for a failure. The stream's end is 0 if it `may_end`, and otherwise a failure. */
    bool (*send)(struct connection *connection, const char *bytes, size_t count);
    int (*receive)(struct connection *connection, char *bytes, size_t room, bool may_end);

    /* Where no request follows: makes the server show whether it took the client's certificate, and
     * waits for that. NULL for a transport without TLS 1.3. */
    void (*await_acceptance)(struct connection *connection);
    /* Adds the counters that only the kernel has, or is NULL. */
    void (*read_counters)(struct connection *connection);

    /* Takes leave if all went well, and frees everything. It follows a failed dial too. */
    void (*close)(struct connection *connection);
};

extern const struct client_transport tcp_client, quic_client, s2n_client;
