/* The post-quantum groups, in the shape that provider-keymgmt(7) and provider-kem(7) ask for. */
#include "crypto/provider_groups.h"

#include "crypto/context.h"
#include "crypto/hybrid.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/prov_ssl.h>
#include <string.h>

#define KEM_NAME "pqmeter-kem"

struct generation {
    const struct group *group;
    int selection;
};

static void *generation_new(uint16_t group_id, int selection)
{
    struct generation generation = {group_by_id(group_id), selection};
    return OPENSSL_memdup(&generation, sizeof generation);
}

static void release(void *memory)
{
    OPENSSL_free(memory);
}

/* libssl insists on setting the group's name, which the algorithm has settled already. */
static int generation_set_params(void *generation, const OSSL_PARAM params[])
{
    (void)generation, (void)params;
    return 1;
}

static const OSSL_PARAM *generation_settable(void *generation, void *provider)
{
    (void)generation, (void)provider;
    static const OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
                                        OSSL_PARAM_END};
    return params;
}

static void *generate(void *state, OSSL_CALLBACK *progress, void *argument)
{
    (void)progress, (void)argument;
    const struct generation *generation = state;
    struct hybrid_key *key = hybrid_new(generation->group);
    /* A server asks for parameters only, then sets the client's share. */
    if (!key || !(generation->selection & OSSL_KEYMGMT_SELECT_KEYPAIR) || hybrid_generate(key))
        return key;
    hybrid_free(key);
    return NULL;
}

static void key_free(void *key)
{
    hybrid_free(key);
}

static int key_has(const void *state, int selection)
{
    const struct hybrid_key *key = state;
    return key && (key->share || !(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY)) &&
           (key->kem_private_key || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY));
}

static int key_get_params(void *state, OSSL_PARAM params[])
{
    const struct hybrid_key *key = state;
    size_t bytes = group_client_share_bytes(key->group);
    int ok = 1;
    for (OSSL_PARAM *param = params; ok && param->key; param++) {
        if (strcmp(param->key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY) == 0)
            ok = key->share && OSSL_PARAM_set_octet_string(param, key->share, bytes);
        else if (strcmp(param->key, OSSL_PKEY_PARAM_SECURITY_BITS) == 0)
            ok = OSSL_PARAM_set_int(param, key->group->security_bits);
        else if (strcmp(param->key, OSSL_PKEY_PARAM_BITS) == 0)
            ok = OSSL_PARAM_set_size_t(param, 8 * bytes);
        else if (strcmp(param->key, OSSL_PKEY_PARAM_MAX_SIZE) == 0)
            ok = OSSL_PARAM_set_size_t(param, group_server_share_bytes(key->group));
    }
    return ok;
}

static int key_set_params(void *key, const OSSL_PARAM params[])
{
    const OSSL_PARAM *share = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    return !share || (share->data_type == OSSL_PARAM_OCTET_STRING &&
                      hybrid_set_share(key, share->data, share->data_size));
}

static const OSSL_PARAM gettable[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
    OSSL_PARAM_END,
};

static const OSSL_PARAM *key_gettable(void *provider)
{
    (void)provider;
    return gettable;
}

static const OSSL_PARAM *key_settable(void *provider)
{
    (void)provider;
    return OSSL_PARAM_locate_const(gettable, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
}

static const char *operation_name(int operation)
{
    return operation == OSSL_OP_KEM ? KEM_NAME : NULL;
}

/* OpenSSL does not tell a function which algorithm it was called for, so each group has its own
 * entry point, and with it its own table. */
#define POST_QUANTUM(name, id, ...)                                                     \
    static void *begin_##name(void *provider, int selection, const OSSL_PARAM params[]) \
    {                                                                                   \
        (void)provider, (void)params;                                                   \
        return generation_new(id, selection);                                           \
    }                                                                                   \
    static const OSSL_DISPATCH keys_##name[] = {                                        \
        DISPATCH(KEYMGMT_GEN_INIT, begin_##name),                                       \
        DISPATCH(KEYMGMT_GEN_SET_PARAMS, generation_set_params),                        \
        DISPATCH(KEYMGMT_GEN_SETTABLE_PARAMS, generation_settable),                     \
        DISPATCH(KEYMGMT_GEN, generate),                                                \
        DISPATCH(KEYMGMT_GEN_CLEANUP, release),                                         \
        DISPATCH(KEYMGMT_FREE, key_free),                                               \
        DISPATCH(KEYMGMT_HAS, key_has),                                                 \
        DISPATCH(KEYMGMT_GET_PARAMS, key_get_params),                                   \
        DISPATCH(KEYMGMT_GETTABLE_PARAMS, key_gettable),                                \
        DISPATCH(KEYMGMT_SET_PARAMS, key_set_params),                                   \
        DISPATCH(KEYMGMT_SETTABLE_PARAMS, key_settable),                                \
        DISPATCH(KEYMGMT_QUERY_OPERATION_NAME, operation_name),                         \
        {0},                                                                            \
    };
#include "groups.def"

/* In the order of `groups`. */
#define CLASSICAL(...) NULL,
#define POST_QUANTUM(name, ...) keys_##name,
static const OSSL_DISPATCH *const key_functions[] = {
#include "groups.def"
};

struct exchange {
    const struct hybrid_key *key;
};

static void *exchange_new(void *provider)
{
    (void)provider;
    return OPENSSL_zalloc(sizeof(struct exchange));
}

static int exchange_init(void *exchange, void *key, const OSSL_PARAM params[])
{
    (void)params;
    ((struct exchange *)exchange)->key = key;
    return 1;
}

/* In both of these, a call without a buffer asks for the sizes. */
static int encapsulate(void *exchange, unsigned char *share, size_t *share_bytes,
                       unsigned char *secret, size_t *secret_bytes)
{
    const struct hybrid_key *key = ((struct exchange *)exchange)->key;
    *share_bytes = group_server_share_bytes(key->group);
    *secret_bytes = group_secret_bytes(key->group);
    return !share || hybrid_encapsulate(key, share, secret);
}

static int decapsulate(void *exchange, unsigned char *secret, size_t *secret_bytes,
                       const unsigned char *share, size_t share_bytes)
{
    const struct hybrid_key *key = ((struct exchange *)exchange)->key;
    *secret_bytes = group_secret_bytes(key->group);
    return !secret || hybrid_decapsulate(key, share, share_bytes, secret);
}

void provider_offer_groups(void)
{
    static const OSSL_DISPATCH kem_functions[] = {
        DISPATCH(KEM_NEWCTX, exchange_new),
        DISPATCH(KEM_FREECTX, release),
        DISPATCH(KEM_ENCAPSULATE_INIT, exchange_init),
        DISPATCH(KEM_ENCAPSULATE, encapsulate),
        DISPATCH(KEM_DECAPSULATE_INIT, exchange_init),
        DISPATCH(KEM_DECAPSULATE, decapsulate),
        {0},
    };
    provider_offer(OSSL_OP_KEM, KEM_NAME, PROVIDER_PROPERTY, kem_functions);
    for (size_t i = 0; i < group_count; i++)
        if (groups[i].kem)
            provider_offer(OSSL_OP_KEYMGMT, groups[i].name, PROVIDER_PROPERTY, key_functions[i]);
}

static int describe_group(const struct group *group, OSSL_CALLBACK *describe, void *argument)
{
    char *name = (char *)group->name;
    unsigned id = group->id, bits = (unsigned)group->security_bits, is_kem = 1;
    int oldest = TLS1_3_VERSION, any = 0, never = -1;
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_NAME, name, strlen(name)),
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, name, strlen(name)),
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_ALG, name, strlen(name)),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_ID, &id),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_SECURITY_BITS, &bits),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_IS_KEM, &is_kem),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_TLS, &oldest),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_TLS, &any),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_DTLS, &never),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_DTLS, &never),
        OSSL_PARAM_END,
    };
    return describe(params, argument);
}

int provider_describe_groups(OSSL_CALLBACK *describe, void *argument)
{
    for (size_t i = 0; i < group_count; i++)
        if (groups[i].kem && !describe_group(&groups[i], describe, argument))
            return 0;
    return 1;
}
