/* Watches the messages of one handshake, on either side, and puts what they show in a record.
 * Groups, schemes and sizes are read from the wire, not from what was configured. */
#pragma once

#include "crypto/kem.h"
#include "record/record.h"
#include "wire/code_names.h"
#include "wire/hello.h"

#include <openssl/ssl.h>

struct trace {
    struct record *record;
    struct kem_meter meter;

    /* Over QUIC, the sizes are those of datagrams, and they count until the trace is concluded. */
    bool quic, concluded;
    bool quic_retry;     /* the server made the client prove its address first */
    bool holds_hello;    /* the server is to leave the ClientHello unanswered for now */
    bool quic_confirmed; /* the client has read HANDSHAKE_DONE */

    /* The first bytes that arrived over TCP, which show a peer that speaks another protocol. */
    char greeting[SSL3_RT_HEADER_LENGTH + 1];

    bool is_server; /* known from the first message on */
    bool has_hello; /* the first ClientHello */
    struct client_hello hello;
    int64_t first_hello_bytes;
    bool tls13;
    bool certificate_requested, ticket_received;
    int64_t accepted_ns; /* when the server showed that it took the client's flight, or 0 */
    bool has_answered;   /* with something other than a ticket */
    /* If asked for, a copy of the server's Certificate message, for the trace's owner to free. */
    bool keeps_chain;
    uint8_t *chain;
    size_t chain_bytes;
    const struct extra_chain *extra_chain; /* what the server drew for this client, or NULL */
    bool finished_sent;
    int64_t finished_received_ns;   /* 0 until then */
    int alert_sent, alert_received; /* ABSENT if there was none */

    /* Names for code points that we do not know. The record points here. */
    char offered_text[CODE_TEXT_BYTES], negotiated_text[CODE_TEXT_BYTES],
        scheme_text[CODE_TEXT_BYTES], offered_scheme_text[CODE_TEXT_BYTES],
        client_scheme_text[CODE_TEXT_BYTES];
};

/* Sets up a trace, which must stay where it is for as long as the connection and the record do. */
void trace_init(struct trace *trace, struct record *record);
void trace_attach(struct trace *trace, SSL *ssl);
struct trace *trace_of(const SSL *ssl);

/* For connections that OpenSSL makes by itself. Each needs its trace as its app data. */
void trace_attach_to_all(SSL_CTX *context);

/* For a TLS library other than OpenSSL: what OpenSSL's message callback would have shown. */
void trace_message(struct trace *trace, bool sent, int type, const uint8_t *message, size_t bytes);

/* Counts a QUIC datagram. */
void trace_datagram(struct trace *trace, bool sent, const uint8_t *datagram, size_t bytes);

/* In TLS 1.3 a client has finished before the server has seen its certificate. Where the server
 * asked for one, the client's handshake lasts until the server's first answer, or
 * until its last ticket if that came over a round trip sooner. */
bool trace_needs_acceptance(const struct trace *trace);
void trace_note_acceptance(struct trace *trace);

/* Whether both Finished messages have passed. */
bool trace_is_complete(const struct trace *trace);

/* Adds what is known only at the end of a handshake, however it ended. `ssl` is NULL under
 * another TLS library. */
void trace_conclude(struct trace *trace, const SSL *ssl);
