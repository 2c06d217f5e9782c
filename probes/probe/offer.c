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

MUST_USE static bool add_extension(SSL_CTX *context, unsigned type, struct extension *extension)
{
    if (!SSL_CTX_add_custom_ext(context, type, MARKER_PLACES, write_extension, NULL, extension,
                                NULL, NULL))
        return fail("cannot add extension %u to the ClientHello: %s", type, crypto_error());
    return true;
}

MUST_USE static bool add_extensions(struct offer *offer, bool marker, const struct record *identity)
{
    if (marker) {
        struct record marked = *identity;
        marked.arm = offer->arm.name;
        offer->marker_extension = (struct extension){&offer->marker, sizeof offer->marker};
        if (!marker_make(&offer->marker, &marked) ||
            !add_extension(offer->context, MARKER_EXTENSION, &offer->marker_extension))
            return false;
    }
    if (!offer->arm.pad_bytes)
        return true;
    size_t bytes = (size_t)offer->arm.pad_bytes - EXTENSION_HEADER_BYTES;
    offer->padding_extension = (struct extension){allocate(bytes), bytes};
    return add_extension(offer->context, PADDING_EXTENSION, &offer->padding_extension);
}

MUST_USE static bool set_groups(SSL_CTX *context, const struct arm *arm,
                                const struct group *const *list, size_t count)
{
    if (arm->other_classical)
        return tls_set_groups_and_others(context, list, count, arm->share_count);
    return tls_set_groups(context, list, count, arm->share_count);
}

/* In TLS 1.2 the groups also limit the certificate's curve (RFC 8422, section 5.1), so every curve
 * is listed after the arm's own. And only ECDHE makes it a control for TLS 1.3. */
MUST_USE static bool limit_to_tls12(SSL_CTX *context, const struct arm *arm)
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
    /* The versions before 1.2 have only ciphers and signatures that OpenSSL otherwise refuses. */
    bool is_control = arm->most_version == TLS1_2_VERSION && !arm->other_classical;
    SSL_CTX_set_cipher_list(context,
                            is_control ? "ECDHE+AESGCM:ECDHE+CHACHA20" : "DEFAULT:@SECLEVEL=0");
    return set_groups(context, arm, list, count);
}

/* OpenSSL keeps TLS 1.3's ciphers apart from the others, and has its own names for those. */
MUST_USE static bool set_ciphers(SSL_CTX *context, const struct arm *arm)
{
    char names[sizeof arm->ciphers], lists[2][2 * sizeof names] = {""}, *rest = names;
    memcpy(names, arm->ciphers, sizeof names);
    for (const char *name; (name = strsep(&rest, ":"));) {
        const char *own = OPENSSL_cipher_name(name);
        if (strcmp(own, "(NONE)") == 0)
            return fail_usage("--arm %s: OpenSSL has no cipher \"%s\"; write names such as "
                              "TLS_AES_256_GCM_SHA384, joined by colons",
                              arm->name, name);
        char *list = lists[strstr(name, "_WITH_") != NULL];
        size_t at = strlen(list);
        snprintf(list + at, sizeof lists[0] - at, "%s%s", at ? ":" : "", own);
    }
    if (!SSL_CTX_set_ciphersuites(context, lists[0]) ||
        (lists[1][0] && !SSL_CTX_set_cipher_list(context, lists[1])))
        return fail_usage("--arm %s: OpenSSL refuses ciphers=%s", arm->name, arm->ciphers);
    return true;
}

MUST_USE static bool set_client_chain(SSL_CTX *context, const struct arm *arm,
                                      const struct probe_settings *settings)
{
    if (arm->key[0])
        return tls_use_chain(context, arm->cert, arm->key);
    return !settings->cert || strcmp(arm->cert, "none") == 0 ||
           tls_use_chain(context, settings->cert, settings->key);
}

MUST_USE static bool add_filler(SSL_CTX *context, const struct arm *arm)
{
    /* Without a chain of its own, the arm still shows how large a one the server reads. */
    if (!SSL_CTX_get0_certificate(context) && !filler_use_as_leaf(context))
        return false;
    X509 *filler = filler_new(arm->extra_chain_bytes);
    bool added =
        filler && (SSL_CTX_add1_chain_cert(context, filler) ||
                   fail("cannot add to the chain of --arm %s: %s", arm->name, crypto_error()));
    X509_free(filler);
    return added;
}

bool offer_make_context(struct offer *offer, const SSL_METHOD *method,
                        const struct probe_settings *settings, X509_STORE *authorities,
                        const struct record *identity)
{
    const struct arm *arm = &offer->arm;
    SSL_CTX *context = offer->context = tls_context_new(method);
    if (!context)
        return false;
    SSL_CTX_set_min_proto_version(context, arm->least_version);
    SSL_CTX_set_max_proto_version(context, arm->most_version);
    if (!(arm->most_version == TLS1_3_VERSION
              ? set_groups(context, arm, arm->groups, arm->group_count)
              : limit_to_tls12(context, arm)))
        return false;
    if (arm->sigalgs[0] && !SSL_CTX_set1_sigalgs_list(context, arm->sigalgs))
        return fail_usage(
            "--arm %s: OpenSSL does not know sigalgs=%s; write names such as ECDSA-P256, "
            "ML-DSA-44 or rsa_pss_rsae_sha256, joined by colons",
            arm->name, arm->sigalgs);
    if (!arm->ca[0])
        SSL_CTX_set1_cert_store(context, authorities);
    else if (!tls_trust(context, "ca=", arm->ca))
        return false;
    SSL_CTX_set_verify(context, settings->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_max_cert_list(context, (long)settings->max_chain_bytes);
    return (!arm->ciphers[0] || set_ciphers(context, arm)) &&
           set_client_chain(context, arm, settings) &&
           (!arm->extra_chain_bytes || add_filler(context, arm)) &&
           add_extensions(offer, settings->marker, identity);
}

void offer_free(struct offer *offer)
{
    SSL_CTX_free(offer->context);
    free((void *)offer->padding_extension.content);
}
