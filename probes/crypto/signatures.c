#include "crypto/signatures.h"

#include "crypto/context.h"
#include "program/message.h"

#include <openssl/ec.h>
#include <openssl/rsa.h>
#include <strings.h>

/* The code points are those of RFC 8446, draft-ietf-tls-mldsa and draft-reddy-tls-slhdsa. Falcon's
 * code points and OIDs are oqs-provider's. */
/* clang-format off */
const struct signature signatures[] = {
    {"ECDSA-P256",        FAMILY_ECDSA,   "ecdsa_secp256r1_sha256", 0x0403, 128, 256,  "SHA256", NULL},
    {"ECDSA-P384",        FAMILY_ECDSA,   "ecdsa_secp384r1_sha384", 0x0503, 192, 384,  "SHA384", NULL},
    {"RSA-2048",          FAMILY_RSA,     "rsa_pss_rsae_sha256",    0x0804, 112, 2048, "SHA256", NULL},
    {"RSA-3072",          FAMILY_RSA,     "rsa_pss_rsae_sha256",    0x0804, 128, 3072, "SHA256", NULL},
    {"RSA-4096",          FAMILY_RSA,     "rsa_pss_rsae_sha256",    0x0804, 152, 4096, "SHA256", NULL},
    {"Ed25519",           FAMILY_EDDSA,   "ed25519",                0x0807, 128, 0, NULL, NULL},
    {"ML-DSA-44",         FAMILY_ML_DSA,  "mldsa44",                0x0904, 128, 0, NULL, NULL},
    {"ML-DSA-65",         FAMILY_ML_DSA,  "mldsa65",                0x0905, 192, 0, NULL, NULL},
    {"ML-DSA-87",         FAMILY_ML_DSA,  "mldsa87",                0x0906, 256, 0, NULL, NULL},
    {"SLH-DSA-SHA2-128s", FAMILY_SLH_DSA, "slhdsa_sha2_128s",       0x0911, 128, 0, NULL, NULL},
    {"SLH-DSA-SHA2-128f", FAMILY_SLH_DSA, "slhdsa_sha2_128f",       0x0912, 128, 0, NULL, NULL},
    {"SLH-DSA-SHA2-192s", FAMILY_SLH_DSA, "slhdsa_sha2_192s",       0x0913, 192, 0, NULL, NULL},
    {"SLH-DSA-SHA2-192f", FAMILY_SLH_DSA, "slhdsa_sha2_192f",       0x0914, 192, 0, NULL, NULL},
    {"SLH-DSA-SHA2-256s", FAMILY_SLH_DSA, "slhdsa_sha2_256s",       0x0915, 256, 0, NULL, NULL},
    {"SLH-DSA-SHA2-256f", FAMILY_SLH_DSA, "slhdsa_sha2_256f",       0x0916, 256, 0, NULL, NULL},
    {"Falcon-512",        FAMILY_FALCON,  "falcon512",              0xfed7, 128, 0, NULL, "1.3.9999.3.11"},
    {"Falcon-1024",       FAMILY_FALCON,  "falcon1024",             0xfeda, 256, 0, NULL, "1.3.9999.3.14"},
};
/* clang-format on */

const size_t signature_count = COUNT_OF(signatures);

/* Schemes that a server may choose, although no test certificate leads to them. */
static const struct {
    uint16_t id;
    const char *name;
} other_schemes[] = {
    {0x0401, "rsa_pkcs1_sha256"},
    {0x0501, "rsa_pkcs1_sha384"},
    {0x0601, "rsa_pkcs1_sha512"},
    {0x0603, "ecdsa_secp521r1_sha512"},
    {0x0805, "rsa_pss_rsae_sha384"},
    {0x0806, "rsa_pss_rsae_sha512"},
    {0x0808, "ed448"},
    {0x0809, "rsa_pss_pss_sha256"},
    {0x080a, "rsa_pss_pss_sha384"},
    {0x080b, "rsa_pss_pss_sha512"},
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

const char *scheme_name(uint16_t id)
{
    for (size_t i = 0; i < signature_count; i++)
        if (signatures[i].scheme_id == id)
            return signatures[i].scheme;
    for (size_t i = 0; i < COUNT_OF(other_schemes); i++)
        if (other_schemes[i].id == id)
            return other_schemes[i].name;
    return NULL;
}

bool signature_is_usable(const struct signature *signature)
{
    return HAVE_OPENSSL_3_5 || signature->family < FAMILY_ML_DSA;
}

static bool set_key_size(EVP_PKEY_CTX *context, const struct signature *signature)
{
    if (signature->family == FAMILY_RSA)
        return EVP_PKEY_CTX_set_rsa_keygen_bits(context, signature->key_bits) > 0;
    if (signature->family == FAMILY_ECDSA)
        return EVP_PKEY_CTX_set_group_name(context,
                                           signature->key_bits == 256 ? "P-256" : "P-384") > 0;
    return true;
}

EVP_PKEY *signature_keygen(const struct signature *signature)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(crypto_library, key_type(signature), NULL);
    if (!context || EVP_PKEY_keygen_init(context) <= 0 || !set_key_size(context, signature) ||
        EVP_PKEY_keygen(context, &key) <= 0)
        die("cannot make a key for %s: %s", signature->name, crypto_error());
    EVP_PKEY_CTX_free(context);
    return key;
}
