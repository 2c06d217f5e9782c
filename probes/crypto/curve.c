#include "crypto/curve.h"

#include "crypto/context.h"

#include <openssl/core_names.h>

/* The shares are those of RFC 8446, section 4.2.8.2. */
const struct curve curve_x25519 = {"X25519", "X25519", 32, 32};
const struct curve curve_p256 = {"EC", "P-256", 1 + 2 * 32, 32};
const struct curve curve_p384 = {"EC", "P-384", 1 + 2 * 48, 48};

EVP_PKEY *curve_keygen(const struct curve *curve, uint8_t *share)
{
    EVP_PKEY *key = NULL;
    size_t bytes = 0;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(crypto_library, curve->algorithm, NULL);
    bool made = context && EVP_PKEY_keygen_init(context) > 0 &&
                EVP_PKEY_CTX_set_group_name(context, curve->name) > 0 &&
                EVP_PKEY_keygen(context, &key) > 0 &&
                EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, share,
                                                curve->share_bytes, &bytes) &&
                bytes == curve->share_bytes;
    EVP_PKEY_CTX_free(context);
    if (made)
        return key;
    EVP_PKEY_free(key);
    return NULL;
}

bool curve_derive(const struct curve *curve, EVP_PKEY *key, const uint8_t *peer_share,
                  uint8_t *secret)
{
    size_t bytes = curve->secret_bytes;
    EVP_PKEY *peer = EVP_PKEY_new();
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(crypto_library, key, NULL);
    bool derived = peer && context && EVP_PKEY_copy_parameters(peer, key) > 0 &&
                   EVP_PKEY_set1_encoded_public_key(peer, peer_share, curve->share_bytes) > 0 &&
                   EVP_PKEY_derive_init(context) > 0 &&
                   EVP_PKEY_derive_set_peer(context, peer) > 0 &&
                   EVP_PKEY_derive(context, secret, &bytes) > 0 && bytes == curve->secret_bytes;
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(peer);
    return derived;
}
