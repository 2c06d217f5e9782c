#include "wire/quic.h"

#if HAVE_OPENSSL_3_5

#include "crypto/tls.h"
#include "program/clock.h"
#include "wire/failure.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/quic.h>

static int choose_h3(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_bytes,
                     const unsigned char *offered, unsigned offered_bytes, void *state)
{
    (void)ssl, (void)state;
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_bytes, QUIC_ALPN,
                                       QUIC_ALPN_BYTES, offered, offered_bytes);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

void quic_accept_h3(SSL_CTX *context)
{
    SSL_CTX_set_alpn_select_cb(context, choose_h3, NULL);
}

static bool attach_queues(SSL *end)
{
    BIO *incoming = BIO_new(BIO_s_dgram_mem()), *outgoing = BIO_new(BIO_s_dgram_mem());
    if (!incoming || !outgoing) {
        BIO_free(incoming);
        BIO_free(outgoing);
        return false;
    }
    BIO_dgram_set_mtu(incoming, DATAGRAM_BYTES);
    SSL_set_bio(end, incoming, outgoing);
    return SSL_set_blocking_mode(end, 0);
}

SSL *quic_new_listener(SSL_CTX *context)
{
    SSL *listener = SSL_new_listener(context, SSL_LISTENER_FLAG_NO_VALIDATE);
    if (listener && attach_queues(listener) && SSL_listen(listener))
        return listener;
    SSL_free(listener);
    return NULL;
}

bool quic_prepare_client(SSL *ssl)
{
    return attach_queues(ssl) && SSL_set_alpn_protos(ssl, QUIC_ALPN, QUIC_ALPN_BYTES) == 0 &&
           SSL_set_default_stream_mode(ssl, SSL_DEFAULT_STREAM_MODE_NONE);
}

void quic_give(SSL *end, struct trace *trace, const uint8_t *datagram, size_t bytes)
{
    trace_datagram(trace, false, datagram, bytes);
    BIO_write(SSL_get_rbio(end), datagram, (int)bytes);
}

size_t quic_take(SSL *end, struct trace *trace, uint8_t datagram[DATAGRAM_BYTES])
{
    BIO *outgoing = SSL_get_wbio(end);
    int bytes = BIO_pending(outgoing) ? BIO_read(outgoing, datagram, DATAGRAM_BYTES) : 0;
    if (bytes <= 0)
        return 0;
    trace_datagram(trace, true, datagram, (size_t)bytes);
    return (size_t)bytes;
}

int64_t quic_next_timer_ns(SSL *end)
{
    struct timeval wait;
    int is_infinite;
    if (!SSL_get_event_timeout(end, &wait, &is_infinite) || is_infinite)
        return INT64_MAX;
    return monotonic_ns() + wait.tv_sec * NS_PER_S + wait.tv_usec * NS_PER_US;
}

bool quic_is_closed(SSL *ssl)
{
    SSL_CONN_CLOSE_INFO close;
    return SSL_get_conn_close_info(ssl, &close, sizeof close);
}

void quic_close(SSL *ssl, uint64_t code, const char *reason)
{
    SSL_SHUTDOWN_EX_ARGS why = {.quic_error_code = code, .quic_reason = reason};
    SSL_shutdown_ex(ssl, SSL_SHUTDOWN_FLAG_NO_BLOCK | SSL_SHUTDOWN_FLAG_NO_STREAM_FLUSH, &why,
                    sizeof why);
}

/* OpenSSL puts QUIC's own errors around the one that TLS raised. This leaves only that one. */
static void keep_tls_error(int alert)
{
    int reason = alert == SSL_AD_HANDSHAKE_FAILURE ? SSL_R_NO_SHARED_GROUPS : 0;
    bool found = false;
    for (unsigned long error; (error = ERR_get_error());) {
        int each = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
        if (!found && each && each != SSL_R_QUIC_PROTOCOL_ERROR &&
            each != SSL_R_QUIC_HANDSHAKE_LAYER_ERROR && each != SSL_R_PROTOCOL_IS_SHUTDOWN) {
            reason = each;
            found = true;
        }
    }
    ERR_raise(ERR_LIB_SSL, reason ? reason : SSL_R_QUIC_HANDSHAKE_LAYER_ERROR);
}

bool fail_with_quic(struct trace *trace, SSL *ssl, const char *during)
{
    struct record *record = trace->record;
    SSL_CONN_CLOSE_INFO close;
    if (!SSL_get_conn_close_info(ssl, &close, sizeof close))
        return record_fail(record, OUTCOME_LOCAL, "%s while %s", crypto_error(), during);
    bool ours = close.flags & SSL_CONN_CLOSE_FLAG_LOCAL;
    uint64_t code = close.error_code;
    if (ours && code == OSSL_QUIC_LOCAL_ERR_IDLE_TIMEOUT)
        return fail_with_errno(record, ETIMEDOUT, during);
    if (!(close.flags & SSL_CONN_CLOSE_FLAG_TRANSPORT) || code == OSSL_QUIC_ERR_NO_ERROR ||
        code == OSSL_QUIC_ERR_APPLICATION_ERROR)
        return record_fail(record, OUTCOME_CLOSED, "the peer closed the connection while %s",
                           during);
    if (code == OSSL_QUIC_ERR_CONNECTION_REFUSED)
        return record_fail(record, OUTCOME_REFUSED, "the peer refused the QUIC connection");
    /* A TLS alert travels as an error code (RFC 9001, section 4.8). */
    if (code >= OSSL_QUIC_ERR_CRYPTO_ERR_BEGIN && code <= OSSL_QUIC_ERR_CRYPTO_ERR_END) {
        int alert = (int)(code - OSSL_QUIC_ERR_CRYPTO_ERR_BEGIN);
        *(ours ? &trace->alert_sent : &trace->alert_received) = alert;
        keep_tls_error(alert);
        return fail_with_tls(trace, ssl, SSL_ERROR_SSL, 0, during);
    }
    /* The peer's own words are left out. They could be anything. */
    return record_fail(
        record, code == OSSL_QUIC_ERR_CRYPTO_BUFFER_EXCEEDED ? OUTCOME_TOO_LARGE : OUTCOME_PROTOCOL,
        "%s QUIC error 0x%" PRIx64 " while %s%s%.*s", ours ? "sent" : "received", code, during,
        ours && close.reason ? ": " : "", ours && close.reason ? (int)close.reason_len : 0,
        close.reason ? close.reason : "");
}

static void pass_datagrams(SSL *from, SSL *to)
{
    struct record record = record_blank();
    struct trace unread;
    trace_init(&unread, &record);
    uint8_t datagram[DATAGRAM_BYTES];
    for (size_t bytes; (bytes = quic_take(from, &unread, datagram));)
        quic_give(to, &unread, datagram, bytes);
}

MUST_USE static bool shake_hands_in_memory(SSL_CTX *client_context, SSL_CTX *server_context)
{
    quic_accept_h3(server_context);
    SSL *client = SSL_new(client_context), *listener = quic_new_listener(server_context);
    bool ready = client && listener && quic_prepare_client(client), done = false;
    for (int turn = 0; ready && turn < 8 && !done; turn++) {
        done = SSL_connect(client) == 1;
        pass_datagrams(client, listener);
        SSL_handle_events(listener);
        pass_datagrams(listener, client);
    }
    if (!done)
        warn("QUIC fails a handshake with itself: %s", crypto_error());
    SSL_free(client);
    SSL_free(listener);
    return done;
}

bool quic_warm_up(void)
{
    SSL_CTX *client = tls_context_new(OSSL_QUIC_client_method());
    SSL_CTX *server = tls_context_new(OSSL_QUIC_server_method());
    bool works =
        client && server && tls_introduce(client, server) && shake_hands_in_memory(client, server);
    SSL_CTX_free(client);
    SSL_CTX_free(server);
    return works;
}

#endif
