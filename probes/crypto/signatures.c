#include "crypto/signatures.h"

#include "crypto/context.h"
#include "program/message.h"

#include <openssl/ec.h>
#include <openssl/rsa.h>
#include <strings.h>

const struct signature signatures[] = {
#define KEY(...) {__VA_ARGS__},
#define SCHEME(...)
#include "signatures.def"
};
const size_t signature_count = COUNT_OF(signatures);

static const struct scheme {
    const char *name;
    uint16_t id;
    enum family family;
} schemes[] = {
#define KEY(name, family, scheme, id, ...) {scheme, id, family},
#define SCHEME(...) {__VA_ARGS__},
#include "signatures.def"
};

const struct signature *signature_by_name(const char *name)
{
    for (size_t i = 0; i < signature_count; i++)
        if (strcasecmp(name, signatures[i].name) == 0 ||
            strcasecmp(name, signatures[i].scheme) == 0)
            return &signatures[i];
    return NULL;
}

static const char *key_type(const struct signature *signature)
{
    switch (signature->family) {
    case FAMILY_RSA:
        return "RSA";
    case FAMILY_ECDSA:
        return "EC";
    case FAMILY_FALCON:
        return signature->scheme;
    default:
        return signature->name;
    }
}

const struct signature *signature_of_key(const EVP_PKEY *key)
{
    for (size_t i = 0; i < signature_count; i++)
        if (EVP_PKEY_is_a(key, key_type(&signatures[i])) &&
            (!signatures[i].key_bits || signatures[i].key_bits == EVP_PKEY_get_bits(key)))
            return &signatures[i];
    return NULL;
}

static const struct scheme *scheme_by_id(uint16_t id)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (schemes[i].id == id)
            return &schemes[i];
    return NULL;
}

const char *scheme_name(uint16_t id)
{
    const struct scheme *scheme = scheme_by_id(id);
    return scheme ? scheme->name : NULL;
}

bool scheme_is_post_quantum(uint16_t id)
{
    const struct scheme *scheme = scheme_by_id(id);
    return scheme && scheme->family >= FAMILY_ML_DSA;
}

bool signature_is_usable(const struct signature *signature)
{
    return HAVE_OPENSSL_3_5 || signature->family < FAMILY_ML_DSA;
}

static bool set_key_size(EVP_PKEY_CTX *context, const struct signature *signature)
{
    if (signature->family == FAMILY_RSA)
        return EVP_PKEY_CTX_set_rsa_keygen_bits(context, signature->key_bits) > 0;
    char curve[16];
    snprintf(curve, sizeof curve, "P-%d", signature->key_bits);
    return signature->family != FAMILY_ECDSA || EVP_PKEY_CTX_set_group_name(context, curve) > 0;
}

EVP_PKEY *signature_keygen(const struct signature *signature)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(crypto_library, key_type(signature), NULL);
    if (!context || EVP_PKEY_keygen_init(context) <= 0 || !set_key_size(context, signature) ||
        EVP_PKEY_keygen(context, &key) <= 0)
        warn("cannot make a key for %s: %s", signature->name, crypto_error());
    EVP_PKEY_CTX_free(context);
    return key;
}
