/* The probe's TLS over TCP. */
#include "crypto/context.h"
#include "crypto/tls.h"
#include "probe/dial.h"
#include "probe/starttls.h"
#include "probe/tls_client.h"
#include "probe/transport.h"
#include "program/clock.h"
#include "wire/failure.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>

/* Long enough for the peer to read the first piece alone. Without a pause, loopback and a network
 * card's receive offload join the two again. */
#define SPLIT_PAUSE_NS (100 * NS_PER_MS)

/* Takes what an OpenSSL call returned, when that was not success. Returns true if the call should
 * be made again, having waited for the socket. Otherwise the record has failed. */
static bool retry(struct connection *connection, int result, const char *during)
{
    int error = errno;
    int ssl_error = SSL_get_error(connection->ssl, result);
    if (ssl_error != SSL_ERROR_WANT_READ && ssl_error != SSL_ERROR_WANT_WRITE)
        return fail_with_tls(&connection->trace, connection->ssl, ssl_error, error, during);
    return connection_wait(connection, ssl_error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT) ||
           fail_with_errno(&connection->record, ETIMEDOUT, during);
}

static bool tcp_prepare(struct offer *offer, const struct probe_settings *settings,
                        X509_STORE *authorities, const struct record *identity)
{
    return offer_make_context(offer, TLS_client_method(), settings, authorities, identity);
}

static bool tcp_warm_up(const struct arm *arm)
{
    return tls_warm_up(arm->groups, arm->group_count, arm->portable);
}

static bool tcp_dial(struct connection *connection, bool resume)
{
    return tls_client_open(connection, resume) && dial(connection, SOCK_STREAM);
}

static bool write_piece(struct connection *connection, BIO *socket, const char *bytes, int count)
{
    while (count > 0) {
        int written = BIO_write(socket, bytes, count);
        if (written <= 0 && !BIO_should_retry(socket))
            return fail_with_errno(&connection->record, errno, "sending the ClientHello");
        if (written <= 0 && !connection_wait(connection, POLLOUT))
            return fail_with_errno(&connection->record, ETIMEDOUT, "sending the ClientHello");
        bytes += written > 0 ? written : 0;
        count -= written > 0 ? written : 0;
    }
    return true;
}

/* Has OpenSSL write the ClientHello to memory, and sends it from there. */
static bool send_split_hello(struct connection *connection)
{
    SSL *ssl = connection->ssl;
    BIO *socket = SSL_get_rbio(ssl), *held = BIO_new(BIO_s_mem()), *nothing = BIO_new(BIO_s_mem());
    if (!held || !nothing) {
        BIO_free(held);
        BIO_free(nothing);
        return record_fail(&connection->record, OUTCOME_LOCAL, "out of memory");
    }
    BIO_up_ref(socket);
    SSL_set_bio(ssl, nothing, held);
    SSL_connect(ssl);
    char *hello;
    int bytes = (int)BIO_get_mem_data(held, &hello);
    int64_t split_bytes = connection->route->offer->arm.split_bytes;
    int first = split_bytes < bytes ? (int)split_bytes : bytes;
    bool sent = write_piece(connection, socket, hello, first);
    /* A peer that answers half a hello ends the pause, and its answer is the failure. */
    if (sent && first < bytes &&
        !connection_wait_until(connection, POLLIN, monotonic_ns() + SPLIT_PAUSE_NS))
        sent = write_piece(connection, socket, hello + first, bytes - first);
    SSL_set_bio(ssl, socket, socket);
    return sent;
}

static bool tcp_shake_hands(struct connection *connection)
{
    struct record *record = &connection->record;
    SSL *ssl = connection->ssl;
    connection->handshake_start_ns = connection->start_ns + record->connect_ns;
    if (connection->route->target->starttls) {
        if (!starttls_ask(connection))
            return false;
        connection->handshake_start_ns = monotonic_ns();
    }
    if (!SSL_set_fd(ssl, connection->socket))
        return record_fail(record, OUTCOME_LOCAL, "%s", crypto_error());
    kem_use_meter(&connection->trace.meter);
    int result = 0;
    bool more = !connection->route->offer->arm.split_bytes || send_split_hello(connection);
    while (more) {
        errno = 0;
        result = SSL_connect(ssl);
        more = result != 1 && retry(connection, result, handshake_stage(&connection->trace, ssl));
    }
    if (result == 1)
        record->handshake_ns = monotonic_ns() - connection->handshake_start_ns;
    kem_use_meter(NULL);
    trace_conclude(&connection->trace, ssl);
    return result == 1;
}

/* A server that refuses a client certificate sends an alert and closes. Its reset can fail a write
 * while the alert is still unread, and the refusal would pass for a good handshake. */
static void read_pending_alert(struct connection *connection)
{
    int error = errno;
    char byte;
    if (error == EPIPE || error == ECONNRESET)
        SSL_peek(connection->ssl, &byte, 1);
    errno = error;
}

static bool tcp_send(struct connection *connection, const char *bytes, size_t count)
{
    int result;
    while ((result = SSL_write(connection->ssl, bytes, (int)count)) <= 0) {
        read_pending_alert(connection);
        if (!retry(connection, result, "sending a request"))
            return false;
    }
    return true;
}

/* Many servers end a body with a bare TCP close, which OpenSSL takes for an error. */
static bool reached_end(const SSL *ssl, int result)
{
    return SSL_get_error(ssl, result) == SSL_ERROR_ZERO_RETURN ||
           ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
}

static int tcp_receive(struct connection *connection, char *bytes, size_t room, bool may_end)
{
    int count;
    while ((count = SSL_read(connection->ssl, bytes, (int)room)) <= 0) {
        if (may_end && reached_end(connection->ssl, count))
            return 0;
        if (!retry(connection, count, "reading a reply"))
            return -1;
    }
    return count;
}

static void say_goodbye(struct connection *connection)
{
    if (SSL_get_shutdown(connection->ssl) & SSL_SENT_SHUTDOWN)
        return;
    /* A mail server logs a lost connection unless it is told (RFC 5321, section 4.1.1.10). */
    if (connection->route->target->starttls == STARTTLS_SMTP)
        SSL_write(connection->ssl, SMTP_QUIT, (int)strlen(SMTP_QUIT));
    SSL_shutdown(connection->ssl);
    ERR_clear_error();
}

/* Reads until the server closes. Returns what SSL_get_error last said, which is SSL_ERROR_NONE or
 * SSL_ERROR_WANT_READ if the deadline came first. */
static int read_to_end(struct connection *connection)
{
    for (;;) {
        char bytes[SSL3_RT_MAX_PLAIN_LENGTH];
        errno = 0;
        int result = SSL_read(connection->ssl, bytes, sizeof bytes);
        int ssl_error = SSL_get_error(connection->ssl, result);
        if (result <= 0 && reached_end(connection->ssl, result))
            return SSL_ERROR_ZERO_RETURN;
        if (result > 0)
            trace_note_acceptance(&connection->trace);
        if (result > 0 ? monotonic_ns() > connection->deadline_ns
                       : ssl_error != SSL_ERROR_WANT_READ || !connection_wait(connection, POLLIN))
            return ssl_error;
    }
}

/* Our close_notify makes even a server without tickets answer. One that has sent a ticket may
 * still refuse, so this reads on to the end. */
static void tcp_await_acceptance(struct connection *connection)
{
    static const char during[] = "waiting for the server to accept the client's certificate";
    struct trace *trace = &connection->trace;
    say_goodbye(connection);
    int ssl_error = read_to_end(connection);
    int error = errno;
    if (trace->alert_received != ABSENT)
        fail_with_alert(trace->record, trace->alert_received);
    else if (ssl_error == SSL_ERROR_ZERO_RETURN)
        trace_note_acceptance(trace);
    else if (trace->accepted_ns)
        return;
    else if (ssl_error == SSL_ERROR_WANT_READ)
        fail_with_errno(trace->record, ETIMEDOUT, during);
    else
        fail_with_tls(trace, connection->ssl, ssl_error, error, during);
}

static void hang_up(struct connection *connection)
{
    say_goodbye(connection);
    /* A TLS 1.3 ticket comes after the client's handshake is over. */
    bool has_read = connection->settings->requests || trace_needs_acceptance(&connection->trace);
    if (connection->settings->resume_share > 0 && !has_read) {
        connection->deadline_ns = monotonic_ns() + connection_patience_ns(connection);
        read_to_end(connection);
    }
}

static void tcp_close(struct connection *connection)
{
    if (connection->record.outcome == OUTCOME_OK)
        hang_up(connection);
    tls_client_close(connection);
}

const struct client_transport tcp_client = {
    .name = "tcp",
    .can_starttls = true,
    .prepare = tcp_prepare,
    .warm_up = tcp_warm_up,
    .dial = tcp_dial,
    .shake_hands = tcp_shake_hands,
    .send = tcp_send,
    .receive = tcp_receive,
    .await_acceptance = tcp_await_acceptance,
    .read_counters = connection_read_tcp_info,
    .close = tcp_close,
};
