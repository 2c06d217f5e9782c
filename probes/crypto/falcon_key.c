/* Falcon's keys, in the shape that provider-keymgmt(7) asks for. As in oqs-provider, a private
 * key outside the provider is liboqs's secret key followed by the public key. */
#include "crypto/falcon.h"
#include "crypto/provider_table.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <string.h>

struct falcon_key *falcon_key_new(const struct signature *signature)
{
    struct falcon_key key = {.signature = signature, .oqs = OQS_SIG_new(signature->name)};
    struct falcon_key *copy = key.oqs ? OPENSSL_memdup(&key, sizeof key) : NULL;
    if (!copy)
        OQS_SIG_free(key.oqs);
    return copy;
}

static size_t private_bytes(const struct falcon_key *key)
{
    return key->oqs->length_secret_key + key->oqs->length_public_key;
}

void falcon_key_free(void *state)
{
    struct falcon_key *key = state;
    if (!key)
        return;
    OPENSSL_clear_free(key->private_key, private_bytes(key));
    OPENSSL_free(key->public_key);
    OQS_SIG_free(key->oqs);
    OPENSSL_free(key);
}

bool falcon_key_set_public(struct falcon_key *key, const uint8_t *bytes, size_t count)
{
    if (key->public_key || count != key->oqs->length_public_key)
        return false;
    key->public_key = OPENSSL_memdup(bytes, count);
    return key->public_key;
}

static bool take_public_from_private(struct falcon_key *key)
{
    return falcon_key_set_public(key, key->private_key + key->oqs->length_secret_key,
                                 key->oqs->length_public_key);
}

/* The state of a generation is the algorithm's entry in the table, so there is nothing to free. */
static void generation_free(void *signature)
{
    (void)signature;
}

static void *generate(void *signature, OSSL_CALLBACK *progress, void *argument)
{
    (void)progress, (void)argument;
    struct falcon_key *key = falcon_key_new(signature);
    if (!key)
        return NULL;
    uint8_t *pair = key->private_key = OPENSSL_malloc(private_bytes(key));
    if (pair &&
        OQS_SIG_keypair(key->oqs, pair + key->oqs->length_secret_key, pair) == OQS_SUCCESS &&
        take_public_from_private(key))
        return key;
    falcon_key_free(key);
    return NULL;
}

/* Takes over a key that the decoder made. */
static void *key_load(const void *reference, size_t bytes)
{
    void **slot = (void **)reference;
    if (bytes != sizeof *slot)
        return NULL;
    void *key = *slot;
    *slot = NULL;
    return key;
}

static int key_import(void *state, int selection, const OSSL_PARAM params[])
{
    (void)selection;
    struct falcon_key *key = state;
    const OSSL_PARAM *pair = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PRIV_KEY);
    if (!pair || key->private_key || pair->data_size != private_bytes(key))
        return 0;
    key->private_key = OPENSSL_memdup(pair->data, pair->data_size);
    return key->private_key && take_public_from_private(key);
}

static const OSSL_PARAM gettable[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, NULL, 0),
    OSSL_PARAM_END,
};

static const OSSL_PARAM *key_gettable(void *provider)
{
    (void)provider;
    return gettable;
}

static const OSSL_PARAM *key_importable(int selection)
{
    (void)selection;
    return OSSL_PARAM_locate_const(gettable, OSSL_PKEY_PARAM_PRIV_KEY);
}

static int key_get_params(void *state, OSSL_PARAM params[])
{
    const struct falcon_key *key = state;
    size_t public_bytes = key->oqs->length_public_key;
    int ok = 1;
    for (OSSL_PARAM *param = params; ok && param->key; param++) {
        if (strcmp(param->key, OSSL_PKEY_PARAM_BITS) == 0)
            ok = OSSL_PARAM_set_size_t(param, 8 * public_bytes);
        else if (strcmp(param->key, OSSL_PKEY_PARAM_SECURITY_BITS) == 0)
            ok = OSSL_PARAM_set_int(param, key->signature->security_bits);
        else if (strcmp(param->key, OSSL_PKEY_PARAM_MAX_SIZE) == 0)
            ok = OSSL_PARAM_set_size_t(param, key->oqs->length_signature);
        else if (strcmp(param->key, OSSL_PKEY_PARAM_MANDATORY_DIGEST) == 0)
            ok = OSSL_PARAM_set_utf8_string(param, "");
        else if (key->public_key && strcmp(param->key, OSSL_PKEY_PARAM_PUB_KEY) == 0)
            ok = OSSL_PARAM_set_octet_string(param, key->public_key, public_bytes);
        else if (key->private_key && strcmp(param->key, OSSL_PKEY_PARAM_PRIV_KEY) == 0)
            ok = OSSL_PARAM_set_octet_string(param, key->private_key, private_bytes(key));
    }
    return ok;
}

static int key_has(const void *state, int selection)
{
    const struct falcon_key *key = state;
    return key && (key->public_key || !(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY)) &&
           (key->private_key || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY));
}

static int key_match(const void *first, const void *second, int selection)
{
    const struct falcon_key *a = first, *b = second;
    if (a->signature != b->signature)
        return 0;
    return !(selection & OSSL_KEYMGMT_SELECT_KEYPAIR) ||
           (a->public_key && b->public_key &&
            memcmp(a->public_key, b->public_key, a->oqs->length_public_key) == 0);
}

/* OpenSSL does not tell a function which algorithm it was called for. */
#define FALCON(scheme)                                                                    \
    static void *new_##scheme(void *provider)                                             \
    {                                                                                     \
        (void)provider;                                                                   \
        return falcon_key_new(signature_by_name(#scheme));                                \
    }                                                                                     \
    static void *begin_##scheme(void *provider, int selection, const OSSL_PARAM params[]) \
    {                                                                                     \
        (void)provider, (void)selection, (void)params;                                    \
        return (void *)signature_by_name(#scheme);                                        \
    }                                                                                     \
    static const OSSL_DISPATCH keys_##scheme[] = {                                        \
        DISPATCH(KEYMGMT_NEW, new_##scheme),                                              \
        DISPATCH(KEYMGMT_GEN_INIT, begin_##scheme),                                       \
        DISPATCH(KEYMGMT_GEN, generate),                                                  \
        DISPATCH(KEYMGMT_GEN_CLEANUP, generation_free),                                   \
        DISPATCH(KEYMGMT_LOAD, key_load),                                                 \
        DISPATCH(KEYMGMT_FREE, falcon_key_free),                                          \
        DISPATCH(KEYMGMT_IMPORT, key_import),                                             \
        DISPATCH(KEYMGMT_IMPORT_TYPES, key_importable),                                   \
        DISPATCH(KEYMGMT_GET_PARAMS, key_get_params),                                     \
        DISPATCH(KEYMGMT_GETTABLE_PARAMS, key_gettable),                                  \
        DISPATCH(KEYMGMT_HAS, key_has),                                                   \
        DISPATCH(KEYMGMT_MATCH, key_match),                                               \
        {0},                                                                              \
    };

FALCON(falcon512)
FALCON(falcon1024)

const OSSL_DISPATCH *falcon_key_functions(const struct signature *signature)
{
    return strcmp(signature->scheme, "falcon512") == 0 ? keys_falcon512 : keys_falcon1024;
}
