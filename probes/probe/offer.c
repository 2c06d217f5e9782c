#include "probe/offer.h"

#include "crypto/context.h"
#include "crypto/filler.h"
#include "crypto/tls.h"

#include <stdlib.h>
#include <string.h>

static int write_extension(SSL *ssl, unsigned type, unsigned place, const unsigned char **content,
                           size_t *bytes, X509 *certificate, size_t index, int *alert, void *state)
{
    (void)ssl, (void)type, (void)place, (void)certificate, (void)index, (void)alert;
    const struct extension *extension = state;
    *content = extension->content;
    *bytes = extension->bytes;
    return 1;
}

static void add_extension(SSL_CTX *context, unsigned type, struct extension *extension)
{
    if (!SSL_CTX_add_custom_ext(context, type, MARKER_PLACES, write_extension, NULL, extension,
                                NULL, NULL))
        die("cannot add extension %u to the ClientHello: %s", type, crypto_error());
}

static void add_extensions(struct offer *offer, bool marker, const struct record *identity)
{
    if (marker) {
        struct record marked = *identity;
        marked.arm = offer->arm.name;
        offer->marker = marker_for(&marked);
        offer->marker_extension = (struct extension){&offer->marker, sizeof offer->marker};
        add_extension(offer->context, MARKER_EXTENSION, &offer->marker_extension);
    }
    if (offer->arm.pad_bytes) {
        size_t bytes = (size_t)offer->arm.pad_bytes - EXTENSION_HEADER_BYTES;
        offer->padding_extension = (struct extension){allocate(bytes), bytes};
        add_extension(offer->context, PADDING_EXTENSION, &offer->padding_extension);
    }
}

static void set_groups(SSL_CTX *context, const struct arm *arm, const struct group *const *list,
                       size_t count)
{
    if (arm->other_classical)
        tls_set_groups_and_others(context, list, count, arm->share_count);
    else
        tls_set_groups(context, list, count, arm->share_count);
}

/* In TLS 1.2 the groups also limit the certificate's curve (RFC 8422, section 5.1), so every curve
 * is listed after the arm's own. And only ECDHE makes it a control for TLS 1.3. */
static void limit_to_tls12(SSL_CTX *context, const struct arm *arm)
{
    const struct group *list[2 * ARM_GROUPS];
    size_t count = 0;
    for (; count < arm->group_count; count++)
        list[count] = arm->groups[count];
    for (size_t i = 0; i < group_count && count < COUNT_OF(list); i++) {
        bool wanted = !groups[i].kem_name && groups[i].curve != &curve_x25519;
        for (size_t j = 0; j < arm->group_count; j++)
            wanted &= arm->groups[j] != &groups[i];
        if (wanted)
            list[count++] = &groups[i];
    }
    set_groups(context, arm, list, count);
    /* The versions before 1.2 have only ciphers and signatures that OpenSSL otherwise refuses. */
    bool is_control = arm->most_version == TLS1_2_VERSION && !arm->other_classical;
    SSL_CTX_set_cipher_list(context,
                            is_control ? "ECDHE+AESGCM:ECDHE+CHACHA20" : "DEFAULT:@SECLEVEL=0");
}

/* OpenSSL keeps TLS 1.3's ciphers apart from the others, and has its own names for those. */
static void set_ciphers(SSL_CTX *context, const struct arm *arm)
{
    char names[sizeof arm->ciphers], lists[2][2 * sizeof names] = {""}, *rest = names;
    memcpy(names, arm->ciphers, sizeof names);
    for (const char *name; (name = strsep(&rest, ":"));) {
        const char *own = OPENSSL_cipher_name(name);
        if (strcmp(own, "(NONE)") == 0)
            die_usage("--arm %s: OpenSSL has no cipher \"%s\"; write names such as "
                      "TLS_AES_256_GCM_SHA384, joined by colons",
                      arm->name, name);
        char *list = lists[strstr(name, "_WITH_") != NULL];
        size_t at = strlen(list);
        snprintf(list + at, sizeof lists[0] - at, "%s%s", at ? ":" : "", own);
    }
    if (!SSL_CTX_set_ciphersuites(context, lists[0]) ||
        (lists[1][0] && !SSL_CTX_set_cipher_list(context, lists[1])))
        die_usage("--arm %s: OpenSSL refuses ciphers=%s", arm->name, arm->ciphers);
}

static void set_client_chain(SSL_CTX *context, const struct arm *arm,
                             const struct probe_settings *settings)
{
    if (arm->key[0])
        tls_use_chain(context, arm->cert, arm->key);
    else if (settings->cert && strcmp(arm->cert, "none") != 0)
        tls_use_chain(context, settings->cert, settings->key);
    if (!arm->extra_chain_bytes)
        return;
    /* Without a chain of its own, the arm still shows how large a one the server reads. */
    if (!SSL_CTX_get0_certificate(context))
        filler_use_as_leaf(context);
    if (!SSL_CTX_add0_chain_cert(context, filler_new(arm->extra_chain_bytes)))
        die("cannot add to the chain of --arm %s: %s", arm->name, crypto_error());
}

void offer_make_context(struct offer *offer, const SSL_METHOD *method,
                        const struct probe_settings *settings, X509_STORE *authorities,
                        const struct record *identity)
{
    const struct arm *arm = &offer->arm;
    SSL_CTX *context = offer->context = tls_context_new(method);
    SSL_CTX_set_min_proto_version(context, arm->least_version);
    SSL_CTX_set_max_proto_version(context, arm->most_version);
    if (arm->most_version == TLS1_3_VERSION)
        set_groups(context, arm, arm->groups, arm->group_count);
    else
        limit_to_tls12(context, arm);
    if (arm->sigalgs[0] && !SSL_CTX_set1_sigalgs_list(context, arm->sigalgs))
        die_usage("--arm %s: OpenSSL does not know sigalgs=%s; write names such as ECDSA-P256, "
                  "ML-DSA-44 or rsa_pss_rsae_sha256, joined by colons",
                  arm->name, arm->sigalgs);
    if (arm->ca[0])
        SSL_CTX_set_cert_store(context, tls_load_authorities("ca=", arm->ca));
    else
        SSL_CTX_set1_cert_store(context, authorities);
    SSL_CTX_set_verify(context, settings->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_max_cert_list(context, (long)settings->max_chain_bytes);
    if (arm->ciphers[0])
        set_ciphers(context, arm);
    set_client_chain(context, arm, settings);
    add_extensions(offer, settings->marker, identity);
}

void offer_free(struct offer *offer)
{
    SSL_CTX_free(offer->context);
    free((void *)offer->padding_extension.content);
}
