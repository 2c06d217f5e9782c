/* What the unencrypted messages of one handshake show, over TCP or over QUIC. */
#pragma once

#include "record/record.h"
#include "wire/hello.h"

enum sender { CLIENT, SERVER, SENDERS };

/* What became of a connection. */
enum ending {
    UNDER_WAY,
    CONCLUDED, /* it succeeded or failed, and its record says which */
    MISSED,    /* the capture lacks packets without which nothing can be said */
    PROXIED,   /* it began with a PROXY protocol header, so its peer is not the client */
    IGNORED,   /* it never became a TLS connection */
};

/* A message of which only the start has arrived. */
struct partial_message {
    uint8_t *bytes;
    size_t count, room;
};

struct handshake {
    struct record record; /* its texts are filled in when it is written */
    int64_t started_ns;   /* when the ClientHello's first byte was seen; 0 until then */
    bool has_hello;
    struct client_hello hello; /* the first one */
    bool has_server_hello;     /* one that is no HelloRetryRequest */
    bool has_server_hello_done;
    int version, cipher, scheme; /* ABSENT until they are known */
    struct partial_message partial[SENDERS];
};

void handshake_init(struct handshake *handshake);
void handshake_free(struct handshake *handshake);

/* Reads the next bytes of a sender's handshake messages. A malformed one fails the record. */
void handshake_read(struct handshake *handshake, enum sender sender, const uint8_t *bytes,
                    size_t count);

/* Fails the record with an alert. The description is ABSENT if the alert was encrypted. */
void handshake_alert(struct handshake *handshake, enum sender sender, int description);

/* Completes the record of a success. Returns MISSED if the capture's clock ran backwards. */
enum ending handshake_succeed(struct handshake *handshake, int64_t finished_ns);

/* How far it has come, to complete "while ...". */
const char *handshake_waiting_for(const struct handshake *handshake);

static inline bool handshake_has_failed(const struct handshake *handshake)
{
    return handshake->record.outcome != OUTCOME_OK;
}
