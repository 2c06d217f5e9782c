#include "wire/failure.h"

#include "crypto/context.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

enum outcome outcome_of_errno(int error)
{
    switch (error) {
    case ECONNREFUSED:
        return OUTCOME_REFUSED;
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ENETDOWN:
    case EHOSTDOWN:
        return OUTCOME_UNREACHABLE;
    case ETIMEDOUT:
        return OUTCOME_TIMEOUT;
    case ECONNRESET:
    case ECONNABORTED:
    case EPIPE:
        return OUTCOME_RESET;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
    case EACCES:
    case EPERM:
        return OUTCOME_LOCAL;
    default:
        return OUTCOME_OTHER;
    }
}

bool fail_with_errno(struct record *record, int error, const char *during)
{
    return record_fail(record, outcome_of_errno(error), "%s while %s",
                       error == ETIMEDOUT ? "timed out" : strerror(error), during);
}

static const char *alert_name(int alert)
{
    /* OpenSSL has no names for these two, which TLS 1.3 added. */
    if (alert == SSL_AD_CERTIFICATE_REQUIRED)
        return "certificate required";
    if (alert == SSL_AD_MISSING_EXTENSION)
        return "missing extension";
    return SSL_alert_desc_string_long(alert);
}

/* The record has the name in lower case, which OpenSSL's is but for these two. */
static void note_alert(struct record *record, int alert)
{
    if (record->outcome == OUTCOME_OK)
        record->alert = alert == SSL_AD_UNKNOWN_CA             ? "unknown ca"
                        : alert == SSL_AD_UNKNOWN_PSK_IDENTITY ? "unknown psk identity"
                                                               : alert_name(alert);
}

bool fail_with_alert(struct record *record, int alert)
{
    note_alert(record, alert);
    return record_fail(record, OUTCOME_ALERT, "received the alert: %s", alert_name(alert));
}

/* Returns words that complete "the server ...", or NULL for a greeting that we do not know. */
static const char *other_protocol(const char *greeting)
{
    static const char *const known[][2] = {
        {"220", "greets as SMTP does, before any TLS; write the target as smtp://HOST:PORT"},
        {"HTTP/", "speaks plain HTTP; give the port of its HTTPS"},
        {"SSH-", "speaks SSH, not TLS; check the port"},
        {"* OK", "speaks plain IMAP; give its port for TLS, usually 993"},
        {"+OK", "speaks plain POP3; give its port for TLS, usually 995"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(greeting, known[i][0], strlen(known[i][0])) == 0)
            return known[i][1];
    return NULL;
}

/* An alert that says "we have nothing in common", as against "you broke the protocol". */
static bool is_refusal(int alert)
{
    return alert == SSL_AD_HANDSHAKE_FAILURE || alert == SSL_AD_PROTOCOL_VERSION ||
           alert == SSL_AD_CERTIFICATE_REQUIRED || alert == SSL_AD_NO_APPLICATION_PROTOCOL;
}

bool fail_with_tls(const struct trace *trace, const SSL *ssl, int ssl_error, int error,
                   const char *during)
{
    struct record *record = trace->record;
    unsigned long last = ERR_peek_last_error();
    int reason = ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) : 0;
    const char *text = crypto_error();

    if (trace->alert_received != ABSENT)
        return fail_with_alert(record, trace->alert_received);
    if (!SSL_is_server(ssl) && other_protocol(trace->greeting))
        return record_fail(record, OUTCOME_PROTOCOL, "the server %s",
                           other_protocol(trace->greeting));
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED)
        return record_fail(record, OUTCOME_CERTIFICATE, "%s",
                           X509_verify_cert_error_string(SSL_get_verify_result(ssl)));
    if (reason == SSL_R_EXCESSIVE_MESSAGE_SIZE)
        return record_fail(record, OUTCOME_TOO_LARGE, "%s%s", text,
                           SSL_is_server(ssl) ? "" : "; raise --max-chain");
    if (ssl_error == SSL_ERROR_SYSCALL && error)
        return fail_with_errno(record, error, during);
    if (ssl_error != SSL_ERROR_SSL || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING)
        return record_fail(record, OUTCOME_CLOSED, "the peer closed the connection while %s",
                           during);
    if (SSL_is_server(ssl) && trace->has_hello && is_refusal(trace->alert_sent)) {
        note_alert(record, trace->alert_sent);
        return record_fail(record, OUTCOME_ALERT, "sent the alert: %s (%s)",
                           alert_name(trace->alert_sent), text);
    }
    return record_fail(record, OUTCOME_PROTOCOL, "%s while %s", text, during);
}

const char *handshake_stage(const struct trace *trace, const SSL *ssl)
{
    const struct record *record = trace->record;
    if (ssl ? SSL_is_server(ssl) : trace->is_server)
        return trace->finished_sent ? "waiting for the client's Finished"
                                    : "waiting for the ClientHello";
    return record->server_hello_bytes == ABSENT ? "waiting for the ServerHello"
                                                : "waiting for the rest of the handshake";
}
