/* The probe's QUIC. It shakes hands, and makes no requests. */
#include "wire/quic.h"

#include "probe/transport.h"

#if !HAVE_OPENSSL_3_5

/* No arm can ask for it. */
const struct client_transport quic_client = {.name = "quic"};

#else

#include "crypto/tls.h"
#include "probe/dial.h"
#include "probe/tls_client.h"
#include "program/clock.h"
#include "wire/failure.h"

#include <errno.h>
#include <poll.h>

/* Datagrams to read before the deadline is looked at again. */
#define DATAGRAMS_PER_TURN 64
/* With the rest of a ClientHello, this fits in the nine datagrams after which OpenSSL's server,
 * having padded an acknowledgement for each, has no congestion window left to answer in. */
#define MOST_OFFER_BYTES 9700

static bool prepare(struct offer *offer, const struct probe_settings *settings,
                    X509_STORE *authorities, const struct record *identity)
{
    return offer_make_context(offer, OSSL_QUIC_client_method(), settings, authorities, identity);
}

static bool warm_up(const struct arm *arm)
{
    return tls_warm_up(arm->groups, arm->group_count, arm->portable) && quic_warm_up();
}

static bool quic_dial(struct connection *connection, bool resume)
{
    if (!tls_client_open(connection, resume))
        return false;
    connection->trace.quic = true;
    if (!quic_prepare_client(connection->ssl))
        return record_fail(&connection->record, OUTCOME_LOCAL, "%s", crypto_error());
    return dial(connection, SOCK_DGRAM);
}

/* These two return 0, or the errno. A closed port shows as ECONNREFUSED on either. */

static int send_datagrams(struct connection *connection)
{
    uint8_t datagram[DATAGRAM_BYTES];
    for (size_t bytes; (bytes = quic_take(connection->ssl, &connection->trace, datagram));)
        if (send(connection->socket, datagram, bytes, 0) < 0 && errno != EAGAIN)
            return errno;
    return 0;
}

/* Returns once datagrams have come, or one of QUIC's timers is due. */
static int await_datagrams(struct connection *connection)
{
    int64_t timer_ns = quic_next_timer_ns(connection->ssl);
    if (monotonic_ns() >= connection->deadline_ns)
        return ETIMEDOUT;
    if (!connection_wait_until(connection, POLLIN,
                               timer_ns < connection->deadline_ns ? timer_ns
                                                                  : connection->deadline_ns))
        return timer_ns < connection->deadline_ns ? 0 : ETIMEDOUT;
    for (int count = 0; count < DATAGRAMS_PER_TURN; count++) {
        uint8_t datagram[DATAGRAM_BYTES];
        ssize_t bytes = recv(connection->socket, datagram, sizeof datagram, 0);
        if (bytes < 0)
            return errno == EAGAIN || count ? 0 : errno;
        quic_give(connection->ssl, &connection->trace, datagram, (size_t)bytes);
    }
    return 0;
}

static bool advance_handshake(struct connection *connection)
{
    struct trace *trace = &connection->trace;
    SSL *ssl = connection->ssl;
    for (;;) {
        int result = SSL_connect(ssl);
        int ssl_error = SSL_get_error(ssl, result);
        bool waits = ssl_error == SSL_ERROR_WANT_READ || ssl_error == SSL_ERROR_WANT_WRITE;
        if (result != 1 && !waits)
            fail_with_quic(trace, ssl, handshake_stage(trace, ssl));
        int error = send_datagrams(connection);
        if (!error && waits)
            error = await_datagrams(connection);
        if (error)
            return fail_with_errno(trace->record, error, handshake_stage(trace, ssl));
        if (!waits)
            return result == 1;
    }
}

/* QUIC has no connect of its own, so the time runs from the first datagram. */
static bool quic_shake_hands(struct connection *connection)
{
    struct record *record = &connection->record;
    connection->handshake_start_ns = connection->start_ns;
    kem_use_meter(&connection->trace.meter);
    bool done = advance_handshake(connection);
    if (done)
        record->handshake_ns = monotonic_ns() - connection->start_ns;
    kem_use_meter(NULL);
    /* Otherwise a client's chain may still be on its way, and its datagrams count. */
    if (!done || !trace_needs_acceptance(&connection->trace))
        trace_conclude(&connection->trace, connection->ssl);
    if (connection->trace.quic_retry && connection->route->retried_labels_json)
        record->labels_json = connection->route->retried_labels_json;
    return done;
}

static bool is_confirmed(const struct connection *connection)
{
    return connection->trace.quic_confirmed;
}

static bool has_ticket(const struct connection *connection)
{
    return connection->trace.ticket_received;
}

static void wait_for(struct connection *connection, bool (*happened)(const struct connection *),
                     int64_t patience_ns)
{
    connection->deadline_ns = monotonic_ns() + patience_ns;
    while (!happened(connection) && !quic_is_closed(connection->ssl) &&
           !send_datagrams(connection) && !await_datagrams(connection))
        SSL_handle_events(connection->ssl);
}

static void quic_await_acceptance(struct connection *connection)
{
    static const char during[] = "waiting for the server to accept the client's certificate";
    struct trace *trace = &connection->trace;
    wait_for(connection, is_confirmed, connection->deadline_ns - monotonic_ns());
    if (!trace->quic_confirmed && quic_is_closed(connection->ssl))
        fail_with_quic(trace, connection->ssl, during);
    else if (!trace->quic_confirmed)
        fail_with_errno(trace->record, ETIMEDOUT, during);
    trace_conclude(trace, connection->ssl);
}

/* No kernel resends a lost Finished for us, so the probe stays until the server confirms it. */
static void linger(struct connection *connection)
{
    wait_for(connection, is_confirmed, connection->settings->timeout_ns);
    if (connection->settings->resume_share > 0)
        wait_for(connection, has_ticket, connection_patience_ns(connection));
}

static void quic_hang_up(struct connection *connection)
{
    if (connection->record.outcome == OUTCOME_OK) {
        linger(connection);
        quic_close(connection->ssl, H3_NO_ERROR, NULL);
        send_datagrams(connection);
    }
    tls_client_close(connection);
}

const struct client_transport quic_client = {
    .name = "quic",
    .has_tls13_only = true,
    .is_connectionless = true,
    .most_offer_bytes = MOST_OFFER_BYTES,
    .retried_label = "quic_retry=true",
    .prepare = prepare,
    .warm_up = warm_up,
    .dial = quic_dial,
    .shake_hands = quic_shake_hands,
    .await_acceptance = quic_await_acceptance,
    .close = quic_hang_up,
};

#endif
