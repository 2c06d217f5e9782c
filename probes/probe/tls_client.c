#include "probe/tls_client.h"

#include "crypto/context.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <unistd.h>

/* Sessions are copied in and out, since OpenSSL marks one as spent when its connection fails. */
static void offer_session(struct route *route, SSL *ssl)
{
    pthread_mutex_lock(&route->session_lock);
    SSL_SESSION *session = route->session ? SSL_SESSION_dup(route->session) : NULL;
    pthread_mutex_unlock(&route->session_lock);
    SSL_set_session(ssl, session);
    SSL_SESSION_free(session);
}

static void keep_session(struct route *route, const SSL *ssl)
{
    const SSL_SESSION *session = SSL_get0_session(ssl);
    if (!session || !SSL_SESSION_is_resumable(session))
        return;
    pthread_mutex_lock(&route->session_lock);
    SSL_SESSION_free(route->session);
    route->session = SSL_SESSION_dup(session);
    pthread_mutex_unlock(&route->session_lock);
}

bool tls_client_open(struct connection *connection, bool resume)
{
    struct route *route = connection->route;
    SSL *ssl = connection->ssl = SSL_new(route->offer->context);
    /* An IP address may not be sent as a server name (RFC 6066, section 3). */
    bool ready = ssl && (route->host_is_address
                             ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), route->host)
                             : SSL_set_tlsext_host_name(ssl, route->host) &&
                                   SSL_set1_host(ssl, route->host));
    if (!ready)
        return record_fail(&connection->record, OUTCOME_LOCAL, "%s", crypto_error());
    if (resume)
        offer_session(route, ssl);
    trace_init(&connection->trace, &connection->record);
    trace_attach(&connection->trace, ssl);
    connection->trace.keeps_chain = connection->settings->on_demand;
    connection->trace.meter.portable = route->offer->arm.portable;
    return true;
}

static void describe_peer(struct connection *connection)
{
    const struct route *route = connection->route;
    X509 *leaf = SSL_get0_peer_certificate(connection->ssl);
    if (!leaf)
        return;
    /* Also where the server went on to refuse the client. */
    const SSL_CIPHER *cipher = SSL_get_current_cipher(connection->ssl);
    connection->record.cipher = cipher ? SSL_CIPHER_standard_name(cipher) : NULL;
    long result = SSL_get_verify_result(connection->ssl);
    connection->distrust = result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
    connection->name_matches =
        (route->host_is_address ? X509_check_ip_asc(leaf, route->host, 0)
                                : X509_check_host(leaf, route->host, 0, 0, NULL)) == 1;
}

void tls_client_close(struct connection *connection)
{
    if (connection->ssl && connection->settings->on_demand)
        describe_peer(connection);
    if (connection->record.outcome == OUTCOME_OK && connection->settings->resume_share > 0)
        keep_session(connection->route, connection->ssl);
    if (connection->socket >= 0)
        close(connection->socket);
    SSL_free(connection->ssl);
    ERR_clear_error();
}
