/* Hybrid TLS 1.2 through the historical s2n, as far as the probe and the server share it.
 *
 * That s2n shows nothing of its messages. But TLS 1.2 sends them in the clear, so the record is
 * filled from the bytes that pass between s2n and the socket. */
#pragma once

#include "crypto/groups.h"
#include "historical/s2n_module.h"
#include "program/message.h"
#include "wire/trace.h"

#define S2N_GROUP_NAMES "P-256, p256_bike1l1r2 or p256_sikep434"
/* It accepts all three groups. */
#define S2N_SERVER_POLICY "KMS-PQ-TLS-1-0-2020-02"

/* Set by s2n_load. */
extern const struct s2n_module *s2n;

/* Loads the module from the folder of --historical, once. */
MUST_USE bool s2n_load(const char *folder);

/* Returns NULL for a name that is not one of the three. Only the group's name is set. */
const struct group *s2n_group_by_name(const char *name);

/* The security policy by which a client offers this group. */
const char *s2n_policy_for(const struct group *group);

/* What has passed in one direction and is not yet a whole record, or a whole message. */
struct s2n_direction {
    uint8_t *records, *messages;
    size_t record_bytes, message_bytes;
    bool encrypted;
};

/* One connection. Start from zeros, and do not move it once it is open. */
struct s2n_stream {
    struct s2n_connection *connection;
    struct trace *trace;
    int socket;                         /* to be set before the first step */
    int error;                          /* the socket's last errno that was not "try again" */
    size_t sent_bytes;                  /* of what s2n_stream_send is part of the way through */
    struct s2n_direction directions[2]; /* received, and sent */
};

/* `host` is NULL for a server. Returns false if the record has failed. */
MUST_USE bool s2n_stream_open(struct s2n_stream *stream, struct s2n_config *config,
                              struct trace *trace, const char *host, bool host_is_address);

/* Goes on with the handshake. Once it is done, the record has its cipher. */
enum module_status s2n_stream_negotiate(struct s2n_stream *stream);

/* Is done once all is sent. Until then, it is to be called again with the same bytes. */
enum module_status s2n_stream_send(struct s2n_stream *stream, const char *bytes, size_t count);

/* Fails the record, for a status that is neither done nor a want. Returns false. */
bool fail_with_s2n(const struct s2n_stream *stream, enum module_status status, const char *during);

/* Frees the TLS, and leaves the socket open. */
void s2n_stream_close(struct s2n_stream *stream);
