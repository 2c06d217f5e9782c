/* The signature algorithms that a certificate can use. */
#pragma once

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>

enum family {
    FAMILY_RSA,
    FAMILY_ECDSA,
    FAMILY_EDDSA,
    FAMILY_ML_DSA,
    FAMILY_SLH_DSA,
    FAMILY_FALCON
};

struct signature {
    const char *name;
    enum family family;
    const char *scheme; /* the name and code point with which such a key signs in TLS 1.3 */
    uint16_t scheme_id;
    int security_bits;
    int key_bits;       /* for RSA and ECDSA */
    const char *digest; /* NULL where the algorithm does its own hashing */
    const char *oid;    /* where OpenSSL does not know it */
};

extern const struct signature signatures[];
extern const size_t signature_count;

/* Matches a name or a scheme, in any letter case. These return NULL if there is none. */
const struct signature *signature_by_name(const char *name);
const struct signature *signature_of_key(const EVP_PKEY *key);

/* The name of any TLS signature scheme that is in use, or NULL. */
const char *scheme_name(uint16_t id);
bool scheme_is_post_quantum(uint16_t id);

/* False for a post-quantum signature on an OpenSSL older than 3.5. */
bool signature_is_usable(const struct signature *signature);

/* Returns a new key, or NULL, having said why. */
EVP_PKEY *signature_keygen(const struct signature *signature);
