#include "wire/trace.h"

#include "program/clock.h"
#include "program/message.h"

#include <stdlib.h>
#include <string.h>

#define QUIC_HANDSHAKE_DONE 0x1e /* RFC 9000, section 19.20 */

static void add(int64_t *total, size_t bytes)
{
    *total = (*total == ABSENT ? 0 : *total) + (int64_t)bytes;
}

static void note_group(struct trace *trace, int id)
{
    trace->record->group_id = id;
    trace->record->negotiated_group = group_text(id, trace->negotiated_text);
}

static void note_scheme(struct trace *trace, int id)
{
    trace->record->signature = scheme_text(id, trace->scheme_text);
}

static void on_server_hello(struct trace *trace, const uint8_t *message, size_t bytes)
{
    struct record *record = trace->record;
    struct server_hello hello;
    add(&record->server_hello_bytes, bytes);
    if (!parse_server_hello(message, bytes, &hello))
        return;
    trace->tls13 = hello.version == TLS1_3_VERSION;
    record->tls_version = trace->tls13                      ? "TLSv1.3"
                          : hello.version == TLS1_2_VERSION ? "TLSv1.2"
                                                            : NULL;
    record->hello_retry = record->hello_retry == true || hello.is_retry;
    note_group(trace, hello.group);
}

static void on_server_message(struct trace *trace, const uint8_t *message, size_t bytes)
{
    struct record *record = trace->record;
    struct key_exchange exchange;
    switch (message[0]) {
    case SSL3_MT_SERVER_HELLO:
        on_server_hello(trace, message, bytes);
        break;
    case SSL3_MT_CERTIFICATE:
        record->certificate_bytes = (int64_t)bytes;
        record->chain_length = parse_chain_length(message, bytes, trace->tls13);
        if (trace->keeps_chain && !trace->chain) {
            trace->chain = memcpy(allocate(bytes), message, bytes);
            trace->chain_bytes = bytes;
        }
        break;
    case SSL3_MT_CERTIFICATE_VERIFY:
        record->certificate_verify_bytes = (int64_t)bytes;
        note_scheme(trace, parse_verify_scheme(message, bytes));
        break;
    case SSL3_MT_SERVER_KEY_EXCHANGE:
        if (parse_key_exchange(message, bytes, &exchange)) {
            note_group(trace, exchange.group);
            note_scheme(trace, exchange.scheme);
        }
        break;
    case SSL3_MT_CERTIFICATE_REQUEST:
        trace->certificate_requested = true;
        break;
    default:
        break;
    }
}

static void on_client_hello(struct trace *trace, bool sent, const uint8_t *message, size_t bytes)
{
    struct record *record = trace->record;
    add(&record->client_hello_bytes, bytes);
    if (trace->has_hello)
        return;
    trace->first_hello_bytes = (int64_t)bytes;
    trace->has_hello = parse_client_hello(message, bytes, &trace->hello);
    if (!trace->has_hello)
        return;
    record->offered_signature =
        scheme_text(hello_offered_scheme(&trace->hello), trace->offered_scheme_text);
    if (!sent)
        record->offered_group = group_text(trace->hello.first_share, trace->offered_text);
}

static void on_client_message(struct trace *trace, bool sent, const uint8_t *message, size_t bytes)
{
    struct record *record = trace->record;
    if (message[0] == SSL3_MT_CLIENT_HELLO)
        on_client_hello(trace, sent, message, bytes);
    else if (message[0] == SSL3_MT_CERTIFICATE &&
             parse_chain_length(message, bytes, trace->tls13) > 0)
        record->client_certificate_bytes = (int64_t)bytes;
    else if (message[0] == SSL3_MT_CERTIFICATE_VERIFY)
        record->client_signature =
            scheme_text(parse_verify_scheme(message, bytes), trace->client_scheme_text);
}

/* Counting records, not reads, leaves out a session ticket that arrives with the last flight. */
static void on_record_header(struct trace *trace, bool sent, const uint8_t *header)
{
    struct record *record = trace->record;
    if (!sent && record->handshake_bytes_received == ABSENT)
        memcpy(trace->greeting, header, SSL3_RT_HEADER_LENGTH);
    add(sent ? &record->handshake_bytes_sent : &record->handshake_bytes_received,
        SSL3_RT_HEADER_LENGTH + (size_t)(header[3] << 8 | header[4]));
}

/* Tickets can fill the congestion window, and then hold an answer back for up to a round trip. An
 * answer that comes later than that has waited for the server, and not for the handshake. */
void trace_note_acceptance(struct trace *trace)
{
    int64_t now_ns = monotonic_ns();
    bool is_close_behind = now_ns - trace->accepted_ns <= trace->record->connect_ns;
    if (!trace->has_answered && (!trace->accepted_ns || is_close_behind))
        trace->accepted_ns = now_ns;
    trace->has_answered = true;
}

bool trace_needs_acceptance(const struct trace *trace)
{
    return trace->tls13 && trace->certificate_requested;
}

void trace_message(struct trace *trace, bool sent, int type, const uint8_t *message, size_t bytes)
{
#ifdef SSL3_RT_QUIC_FRAME_FULL
    if (type == SSL3_RT_QUIC_FRAME_FULL && !sent && bytes && message[0] == QUIC_HANDSHAKE_DONE) {
        trace->quic_confirmed = true;
        trace_note_acceptance(trace);
    }
#endif
    if (type == SSL3_RT_ALERT && bytes == 2 && message[1] != SSL_AD_CLOSE_NOTIFY)
        *(sent ? &trace->alert_sent : &trace->alert_received) = message[1];
    if (type == SSL3_RT_HANDSHAKE && !sent && bytes && message[0] == SSL3_MT_NEWSESSION_TICKET) {
        trace->ticket_received = true;
        /* A ticket often holds the client's certificate, and any reply waits behind the last. */
        if (!trace->has_answered)
            trace->accepted_ns = monotonic_ns();
    }
    if (trace_is_complete(trace))
        return;
    if (type == SSL3_RT_HEADER && bytes == SSL3_RT_HEADER_LENGTH && !trace->quic)
        on_record_header(trace, sent, message);
    if (type != SSL3_RT_HANDSHAKE || bytes == 0)
        return;

    if (message[0] == SSL3_MT_FINISHED && sent)
        trace->finished_sent = true;
    else if (message[0] == SSL3_MT_FINISHED)
        trace->finished_received_ns = monotonic_ns();
    else if (sent == trace->is_server)
        on_server_message(trace, message, bytes);
    else
        on_client_message(trace, sent, message, bytes);
}

static void on_message(int sent, int version, int type, const void *content, size_t bytes, SSL *ssl,
                       void *state)
{
    (void)version;
    struct trace *trace = state ? state : trace_of(ssl);
    if (!trace)
        return;
    trace->is_server = SSL_is_server(ssl);
    trace_message(trace, sent, type, content, bytes);
}

void trace_init(struct trace *trace, struct record *record)
{
    *trace = (struct trace){.record = record, .alert_sent = ABSENT, .alert_received = ABSENT};
}

void trace_attach(struct trace *trace, SSL *ssl)
{
    SSL_set_app_data(ssl, trace);
    SSL_set_msg_callback(ssl, on_message);
    SSL_set_msg_callback_arg(ssl, trace);
}

void trace_attach_to_all(SSL_CTX *context)
{
    SSL_CTX_set_msg_callback(context, on_message);
}

void trace_datagram(struct trace *trace, bool sent, const uint8_t *datagram, size_t bytes)
{
    static const uint8_t version_1[] = {0, 0, 0, 1};
    struct record *record = trace->record;
    if (trace->concluded)
        return;
    add(sent ? &record->segments_sent : &record->segments_received, 1);
    add(sent ? &record->handshake_bytes_sent : &record->handshake_bytes_received, bytes);
    /* A long header of type 3 (RFC 9000, section 17.2.5). */
    trace->quic_retry |= bytes > sizeof version_1 && (datagram[0] & 0xb0) == 0xb0 &&
                         memcmp(datagram + 1, version_1, sizeof version_1) == 0;
}

struct trace *trace_of(const SSL *ssl)
{
    return SSL_get_app_data(ssl);
}

bool trace_is_complete(const struct trace *trace)
{
    return trace->finished_sent && trace->finished_received_ns;
}

static int64_t unless_zero(int64_t ns)
{
    return ns ? ns : ABSENT;
}

void trace_conclude(struct trace *trace, const SSL *ssl)
{
    struct record *record = trace->record;
    record->keygen_ns = unless_zero(trace->meter.keygen_ns);
    record->encaps_ns = unless_zero(trace->meter.encaps_ns);
    record->decaps_ns = unless_zero(trace->meter.decaps_ns);
    trace->concluded = true;
    if (!ssl)
        return;
    record->kem_path = trace->meter.path;
    if (record->outcome == OUTCOME_OK) {
        record->resumed = SSL_session_reused(ssl);
        record->cipher = SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl));
    } else if (trace->quic) {
        add(&record->segments_sent, 0);
        add(&record->handshake_bytes_sent, 0);
        add(&record->segments_received, 0);
        add(&record->handshake_bytes_received, 0);
    } else {
        /* The last header may have promised bytes that never came, or not have been TLS at all. */
        record->handshake_bytes_sent = (int64_t)BIO_number_written(SSL_get_wbio(ssl));
        record->handshake_bytes_received = (int64_t)BIO_number_read(SSL_get_rbio(ssl));
    }
}
