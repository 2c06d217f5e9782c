#include "crypto/tls.h"

#include "crypto/certificate.h"
#include "crypto/context.h"
#include "crypto/key_file.h"

#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new_ex(crypto_library, PREFER_PROVIDER, method);
    if (!context) {
        warn("cannot set up TLS: %s", crypto_error());
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
#ifdef SSL_OP_NO_TX_CERTIFICATE_COMPRESSION
    /* Whether OpenSSL can compress depends on how it was built, and sizes must not. */
    SSL_CTX_set_options(context, SSL_OP_NO_TX_CERTIFICATE_COMPRESSION |
                                     SSL_OP_NO_RX_CERTIFICATE_COMPRESSION);
#endif
    /* In the order that browsers use, where OpenSSL would put AES-256 and SHA-384 first. */
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    /* Send the chain in the file and no more. */
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

MUST_USE static bool set_groups(SSL_CTX *context, const struct group *const *list, size_t count,
                                size_t shares, const char *more)
{
    char names[2048] = "";
    for (size_t i = 0, at = 0; i < count && at < sizeof names; i++)
        at += (size_t)snprintf(names + at, sizeof names - at, "%s%s%s", i ? ":" : "",
                               shares > 1 && i < shares ? "*" : "", list[i]->name);
    snprintf(names + strlen(names), sizeof names - strlen(names), "%s", more);
    if (!SSL_CTX_set1_groups_list(context, names))
        return fail("OpenSSL refuses the groups %s: %s", names, crypto_error());
    return true;
}

bool tls_set_groups(SSL_CTX *context, const struct group *const *list, size_t count, size_t shares)
{
    return set_groups(context, list, count, shares, "");
}

bool tls_set_groups_and_others(SSL_CTX *context, const struct group *const *list, size_t count,
                               size_t shares)
{
    return set_groups(context, list, count, shares, ":P-521:X448:ffdhe2048:ffdhe3072:ffdhe4096");
}

bool tls_use_chain(SSL_CTX *context, const char *chain_path, const char *key_path)
{
    EVP_PKEY *key = key_file_read(key_path);
    if (!key)
        return false;
    bool used = false;
    if (!SSL_CTX_use_certificate_chain_file(context, chain_path))
        warn_usage("cannot use the chain %s: %s; it must be PEM certificates, the leaf first",
                   chain_path, crypto_error());
    else if (!SSL_CTX_use_PrivateKey(context, key) || !SSL_CTX_check_private_key(context))
        warn_usage("%s is not the key of the first certificate in %s", key_path, chain_path);
    else
        used = true;
    EVP_PKEY_free(key);
    return used;
}

/* An OpenSSL from outside the system has a store of its own, without the operator's authorities. */
const char *tls_system_authorities(void)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt"};
    if (getenv("SSL_CERT_FILE") || getenv("SSL_CERT_DIR"))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(bundles); i++)
        if (access(bundles[i], R_OK) == 0)
            return bundles[i];
    return NULL;
}

X509_STORE *tls_load_authorities(const char *flag, const char *path)
{
    if (!path)
        path = tls_system_authorities();
    X509_STORE *store = X509_STORE_new();
    if (!store || (!path && !X509_STORE_set_default_paths_ex(store, crypto_library, NULL))) {
        warn("cannot load the system's certificate authorities: %s", crypto_error());
    } else if (path && !X509_STORE_load_file_ex(store, path, crypto_library, NULL)) {
        warn_usage("cannot use %s %s: %s; it must hold PEM certificates", flag, path,
                   crypto_error());
    } else {
        ERR_clear_error();
        return store;
    }
    X509_STORE_free(store);
    return NULL;
}

bool tls_trust(SSL_CTX *context, const char *flag, const char *path)
{
    X509_STORE *store = tls_load_authorities(flag, path);
    if (store)
        SSL_CTX_set_cert_store(context, store);
    return store != NULL;
}

static bool shake_hands_in_memory(SSL_CTX *client_context, SSL_CTX *server_context)
{
    SSL *client = SSL_new(client_context), *server = SSL_new(server_context);
    BIO *client_end, *server_end;
    bool done = false;
    if (client && server && BIO_new_bio_pair(&client_end, 0, &server_end, 0)) {
        SSL_set_bio(client, client_end, client_end);
        SSL_set_bio(server, server_end, server_end);
        for (int turn = 0; turn < 8 && !done; turn++)
            done = (SSL_connect(client) == 1) + (SSL_accept(server) == 1) == 2;
    }
    SSL_free(client);
    SSL_free(server);
    return done;
}

bool tls_introduce(SSL_CTX *client, SSL_CTX *server)
{
    const char *host = "localhost";
    struct credential root = credential_new(&signatures[0]), leaf = credential_new(&signatures[0]);
    struct certificate_request of_root = {.common_name = "root", .days = 1};
    struct certificate_request of_leaf = {
        .common_name = host, .hosts = &host, .host_count = 1, .days = 1};
    bool issued =
        certificate_issue(&root, &root, &of_root) && certificate_issue(&leaf, &root, &of_leaf);
    if (issued) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(client), root.certificate);
        SSL_CTX_set_verify(client, SSL_VERIFY_PEER, NULL);
        SSL_CTX_use_cert_and_key(server, leaf.certificate, leaf.key, NULL, 1);
    }
    credential_free(&root);
    credential_free(&leaf);
    return issued;
}

bool tls_warm_up(const struct group *const *list, size_t count, bool portable)
{
    SSL_CTX *client = tls_context_new(TLS_client_method());
    SSL_CTX *server = tls_context_new(TLS_server_method());
    bool works = client && server && tls_introduce(client, server);

    struct kem_meter meter = {.portable = portable};
    kem_use_meter(&meter);
    for (size_t i = 0; works && i < count; i++)
        works = tls_set_groups(client, &list[i], 1, 1) && tls_set_groups(server, &list[i], 1, 1) &&
                (shake_hands_in_memory(client, server) ||
                 fail("%s fails a handshake with itself: %s", list[i]->name, crypto_error()));
    kem_use_meter(NULL);
    SSL_CTX_free(client);
    SSL_CTX_free(server);
    return works;
}
