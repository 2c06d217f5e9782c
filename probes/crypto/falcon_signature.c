/* Signing and verifying with Falcon, in the shape that provider-signature(7) asks for. */
#include "crypto/code_path.h"
#include "crypto/falcon.h"
#include "crypto/kem.h"
#include "crypto/provider_table.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/x509.h>

struct signing {
    const struct falcon_key *key;
};

static void *signing_new(void *provider, const char *properties)
{
    (void)provider, (void)properties;
    return OPENSSL_zalloc(sizeof(struct signing));
}

static void *signing_copy(void *signing)
{
    return OPENSSL_memdup(signing, sizeof(struct signing));
}

static void signing_free(void *signing)
{
    OPENSSL_free(signing);
}

static int signing_init(void *state, const char *digest, void *key, const OSSL_PARAM params[])
{
    (void)params;
    struct signing *signing = state;
    if (key)
        signing->key = key;
    return signing->key && (!digest || !*digest);
}

/* A call without a buffer asks for the largest size. */
static int sign(void *signing, unsigned char *signature, size_t *bytes, size_t room,
                const unsigned char *message, size_t message_bytes)
{
    const struct falcon_key *key = ((struct signing *)signing)->key;
    *bytes = key->oqs->length_signature;
    if (!signature)
        return 1;
    if (!key->private_key || room < *bytes)
        return 0;
    code_path_begin(kem_meter_is_portable());
    OQS_STATUS status =
        OQS_SIG_sign(key->oqs, signature, bytes, message, message_bytes, key->private_key);
    code_path_end();
    return status == OQS_SUCCESS;
}

static int verify(void *signing, const unsigned char *signature, size_t bytes,
                  const unsigned char *message, size_t message_bytes)
{
    const struct falcon_key *key = ((struct signing *)signing)->key;
    return key->public_key && OQS_SIG_verify(key->oqs, message, message_bytes, signature, bytes,
                                             key->public_key) == OQS_SUCCESS;
}

/* Gives the AlgorithmIdentifier that a signed certificate names. */
static int signing_get_params(void *signing, OSSL_PARAM params[])
{
    const struct falcon_key *key = ((struct signing *)signing)->key;
    OSSL_PARAM *param = OSSL_PARAM_locate(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID);
    if (!param)
        return 1;
    unsigned char *der = NULL;
    X509_ALGOR identifier = {.algorithm = OBJ_nid2obj(OBJ_sn2nid(key->signature->scheme))};
    int bytes = i2d_X509_ALGOR(&identifier, &der);
    int ok = bytes > 0 && OSSL_PARAM_set_octet_string(param, der, (size_t)bytes);
    OPENSSL_free(der);
    return ok;
}

static const OSSL_PARAM *signing_gettable(void *signing, void *provider)
{
    (void)signing, (void)provider;
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0), OSSL_PARAM_END};
    return params;
}

const OSSL_DISPATCH falcon_signature_functions[] = {
    DISPATCH(SIGNATURE_NEWCTX, signing_new),
    DISPATCH(SIGNATURE_DUPCTX, signing_copy),
    DISPATCH(SIGNATURE_FREECTX, signing_free),
    DISPATCH(SIGNATURE_DIGEST_SIGN_INIT, signing_init),
    DISPATCH(SIGNATURE_DIGEST_SIGN, sign),
    DISPATCH(SIGNATURE_DIGEST_VERIFY_INIT, signing_init),
    DISPATCH(SIGNATURE_DIGEST_VERIFY, verify),
    DISPATCH(SIGNATURE_GET_CTX_PARAMS, signing_get_params),
    DISPATCH(SIGNATURE_GETTABLE_CTX_PARAMS, signing_gettable),
    {0},
};
