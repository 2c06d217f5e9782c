#include "server/chains.h"

#include "crypto/context.h"
#include "crypto/signatures.h"
#include "crypto/tls.h"
#include "server/recorder.h"
#include "wire/quic.h"
#include "wire/trace.h"

#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool client_can_verify(const struct client_hello *hello, const EVP_PKEY *key)
{
    const struct signature *signature = signature_of_key(key);
    bool is_rsa = EVP_PKEY_is_a(key, "RSA");
    for (size_t i = 0; i < hello->scheme_count; i++) {
        const char *name = scheme_name(hello->schemes[i]);
        if (is_rsa ? name && strncmp(name, "rsa_", 4) == 0
                   : signature && signature->scheme_id == hello->schemes[i])
            return true;
    }
    /* For a kind of key that is not in our table, OpenSSL decides. */
    return !signature && !is_rsa;
}

/* The first chain that the client can verify, preferring one that has the name that it asked for.
 */
static SSL_CTX *choose_chain(const struct chains *chains, const struct client_hello *hello)
{
    SSL_CTX *first_usable = NULL;
    for (size_t i = 0; i < chains->count; i++) {
        SSL_CTX *context = chains->contexts[i];
        if (!client_can_verify(hello, SSL_CTX_get0_privatekey(context)))
            continue;
        if (!hello->server_name[0] ||
            X509_check_host(SSL_CTX_get0_certificate(context), hello->server_name, 0, 0, NULL) == 1)
            return context;
        if (!first_usable)
            first_usable = context;
    }
    return first_usable ? first_usable : chains->contexts[0];
}

/* OpenSSL cannot move a QUIC connection to another context, so that takes a copy of the chain. */
static bool use_chain(const struct chains *chains, SSL *ssl, SSL_CTX *context)
{
    if (!chains->quic)
        return SSL_set_SSL_CTX(ssl, context);
    STACK_OF(X509) *intermediates = NULL;
    SSL_CTX_get0_chain_certs(context, (void *)&intermediates);
    SSL_certs_clear(ssl);
    return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(context),
                                SSL_CTX_get0_privatekey(context), intermediates, 1);
}

static int on_client_hello(SSL *ssl, int *alert, void *state)
{
    const struct chains *chains = state;
    struct trace *trace = trace_of(ssl);
    if (trace->holds_hello)
        return SSL_CLIENT_HELLO_RETRY;
    const struct text_list *portable = &chains->settings->portable_arms;
    for (size_t i = 0; i < portable->count; i++)
        trace->meter.portable |= strcasecmp(portable->items[i], arm_shown(trace)) == 0;
    /* After a HelloRetryRequest, the connection keeps the chain that it has. */
    if (trace->record->hello_retry == true && trace->extra_chain)
        return SSL_CLIENT_HELLO_SUCCESS;
    trace->extra_chain = extra_chains_draw(chains->extra);
    X509 *filler = trace->extra_chain ? trace->extra_chain->filler : NULL;
    if ((chains->count > 1 && !use_chain(chains, ssl, choose_chain(chains, &trace->hello))) ||
        (filler && !SSL_add1_chain_cert(ssl, filler))) {
        *alert = SSL_AD_INTERNAL_ERROR;
        return SSL_CLIENT_HELLO_ERROR;
    }
    return SSL_CLIENT_HELLO_SUCCESS;
}

static int echo_marker(SSL *ssl, unsigned type, unsigned place, const unsigned char **content,
                       size_t *bytes, X509 *certificate, size_t index, int *alert, void *state)
{
    (void)type, (void)place, (void)certificate, (void)index, (void)alert, (void)state;
    const struct client_hello *hello = &trace_of(ssl)->hello;
    *content = (const unsigned char *)&hello->marker.wire;
    *bytes = sizeof hello->marker.wire;
    return hello->has_marker;
}

/* Fills in a list that has room for every group, and returns its length. */
static size_t accepted_groups(const char *names, const struct group **list)
{
    size_t count = 0;
    for (size_t i = 0; !names && i < group_count; i++)
        if (group_is_usable(&groups[i]))
            list[count++] = &groups[i];
    for (const char *rest = names; rest; rest = *rest ? rest + 1 : NULL) {
        char name[64];
        size_t length = strcspn(rest, ",:");
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        rest += length;
        const char *problem = group_name_problem(name);
        for (size_t i = 0; i < count; i++)
            if (list[i] == group_by_name(name))
                problem = "is there twice";
        if (problem)
            die_usage("--groups: \"%s\" %s", name, problem);
        list[count++] = group_by_name(name);
    }
    return count;
}

static SSL_CTX *context_for(bool quic)
{
#if HAVE_OPENSSL_3_5
    if (quic) {
        SSL_CTX *context = tls_context_new(OSSL_QUIC_server_method());
        if (context)
            quic_accept_h3(context);
        return context;
    }
#endif
    (void)quic;
    return tls_context_new(TLS_server_method());
}

MUST_USE static bool load_chain(struct chains *chains, size_t index)
{
    static const unsigned char session_context[] = "pqmeter";
    const struct server_settings *settings = chains->settings;
    SSL_CTX *context = chains->contexts[index] = context_for(chains->quic);
    if (!context ||
        !tls_use_chain(context, settings->certs.items[index], settings->keys.items[index]))
        return false;
    if (settings->client_ca) {
        if (!tls_trust(context, "--client-ca", settings->client_ca))
            return false;
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    SSL_CTX_set_session_id_context(context, session_context, sizeof session_context);
    /* A resumed handshake has no chain, and would hide what its arm costs. */
    SSL_CTX_set_num_tickets(context, !chains->extra->count);
    if (chains->extra->count)
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    /* A reply is rebuilt on the stack for each try, and an idle connection holds no buffers. */
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_client_hello_cb(context, on_client_hello, chains);
    if (!SSL_CTX_add_custom_ext(context, MARKER_EXTENSION, MARKER_PLACES, echo_marker, NULL, NULL,
                                NULL, NULL))
        return fail("cannot register the marker extension: %s", crypto_error());
    return true;
}

bool chains_load(struct chains *chains, const struct server_settings *settings,
                 const struct extra_chains *extra, bool quic)
{
    const struct group **list = (const struct group **)allocate(group_count * sizeof *list);
    size_t count = accepted_groups(settings->groups, list);
    chains->settings = settings;
    chains->extra = extra;
    chains->quic = quic;
    chains->count = settings->certs.count;
    chains->contexts = (SSL_CTX **)allocate(chains->count * sizeof *chains->contexts);
    bool ready = true;
    for (size_t i = 0; ready && i < chains->count; i++)
        ready = load_chain(chains, i) && tls_set_groups(chains->contexts[i], list, count, 0);
    ready = ready && (quic || tls_warm_up(list, count, false));
    free((void *)list);
    return ready;
}

void chains_free(struct chains *chains)
{
    for (size_t i = 0; i < chains->count; i++)
        SSL_CTX_free(chains->contexts[i]);
    free((void *)chains->contexts);
}
