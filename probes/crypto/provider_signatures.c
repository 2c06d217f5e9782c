/* Makes TLS signature schemes of Falcon, which OpenSSL lacks, and of SLH-DSA, which it has for
 * certificates but not for TLS. */
#include "crypto/provider_signatures.h"

#include "crypto/context.h"
#include "crypto/falcon.h"
#include "program/message.h"

#include <openssl/objects.h>
#include <openssl/params.h>
#include <openssl/prov_ssl.h>
#include <openssl/provider.h>
#include <string.h>

static void offer_falcon(const struct signature *signature, const OSSL_DISPATCH *core)
{
    const char *name = signature->scheme;
    int nid = OBJ_create(signature->oid, name, name);
    if (nid == NID_undef || !OBJ_add_sigid(nid, NID_undef, nid))
        die("cannot register %s with OpenSSL: %s", signature->name, crypto_error());
    provider_offer(OSSL_OP_KEYMGMT, name, PROVIDER_PROPERTY, falcon_key_functions(signature));
    provider_offer(OSSL_OP_SIGNATURE, name, PROVIDER_PROPERTY, falcon_signature_functions);
    provider_offer(OSSL_OP_DECODER, name,
                   PROVIDER_PROPERTY ",input=der,structure=SubjectPublicKeyInfo",
                   falcon_decoder_functions(core));
}

/* libssl takes a scheme only from the provider that also has its keys. So we offer OpenSSL's own
 * functions again, under our name. */
static void offer_again(OSSL_PROVIDER *standard, int operation, const char *name)
{
    int no_cache;
    size_t length = strlen(name);
    const OSSL_ALGORITHM *algorithm = OSSL_PROVIDER_query_operation(standard, operation, &no_cache);
    for (; algorithm && algorithm->algorithm_names; algorithm++)
        if (strncmp(algorithm->algorithm_names, name, length) == 0)
            provider_offer(operation, algorithm->algorithm_names, PROVIDER_PROPERTY,
                           algorithm->implementation);
}

static bool is_ours(const struct signature *signature)
{
    return signature_is_usable(signature) &&
           (signature->family == FAMILY_FALCON || signature->family == FAMILY_SLH_DSA);
}

void provider_offer_signatures(const OSSL_DISPATCH *core, OSSL_PROVIDER *standard)
{
    for (size_t i = 0; i < signature_count; i++) {
        const struct signature *signature = &signatures[i];
        if (!is_ours(signature))
            continue;
        if (signature->family == FAMILY_FALCON) {
            offer_falcon(signature, core);
        } else {
            offer_again(standard, OSSL_OP_KEYMGMT, signature->name);
            offer_again(standard, OSSL_OP_SIGNATURE, signature->name);
        }
    }
}

/* The names are those of provider-base(7), spelt out since OpenSSL 3.0 has no macros for them. */
static int describe_signature(const struct signature *signature, OSSL_CALLBACK *describe,
                              void *argument)
{
    char *scheme = (char *)signature->scheme;
    char *name = signature->family == FAMILY_FALCON ? scheme : (char *)signature->name;
    unsigned id = signature->scheme_id, bits = (unsigned)signature->security_bits;
    int oldest = TLS1_3_VERSION, any = 0;
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_string("tls-sigalg-iana-name", scheme, strlen(scheme)),
        OSSL_PARAM_utf8_string("tls-sigalg-name", name, strlen(name)),
        OSSL_PARAM_uint("tls-sigalg-code-point", &id),
        OSSL_PARAM_uint("tls-sigalg-sec-bits", &bits),
        OSSL_PARAM_int("tls-min-tls", &oldest),
        OSSL_PARAM_int("tls-max-tls", &any),
        OSSL_PARAM_END,
    };
    return describe(params, argument);
}

int provider_describe_signatures(OSSL_CALLBACK *describe, void *argument)
{
    for (size_t i = 0; i < signature_count; i++)
        if (is_ours(&signatures[i]) && !describe_signature(&signatures[i], describe, argument))
            return 0;
    return 1;
}
