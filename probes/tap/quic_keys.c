#include "tap/quic_keys.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <stdio.h>
#include <string.h>

#define SECRET_BYTES 32
#define SALT_BYTES 20
#define TAG_BYTES 16
#define SAMPLE_BYTES 16
#define MOST_NUMBER_BYTES 4

/* RFC 9001, section 5.2, and RFC 9369, section 3.3.1. */
static const uint8_t salt_1[SALT_BYTES] = {0x38, 0x76, 0x2c, 0xf7, 0xf5, 0x59, 0x34,
                                           0xb3, 0x4d, 0x17, 0x9a, 0xe6, 0xa4, 0xc8,
                                           0x0c, 0xad, 0xcc, 0xbb, 0x7f, 0x0a};
static const uint8_t salt_2[SALT_BYTES] = {0x0d, 0xed, 0xe3, 0xde, 0xf7, 0x00, 0xa6,
                                           0xdb, 0x81, 0x93, 0x81, 0xbe, 0x6e, 0x26,
                                           0x9d, 0xcb, 0xf9, 0xbd, 0x2e, 0xd9};

/* Made once, since fetching an algorithm takes longer than running it. */
static EVP_KDF *hkdf;
static EVP_CIPHER_CTX *masker, *opener;

bool initial_keys_start(void)
{
    if (hkdf)
        return true;
    hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    masker = EVP_CIPHER_CTX_new();
    opener = EVP_CIPHER_CTX_new();
    return (hkdf && masker && opener &&
            EVP_EncryptInit_ex2(masker, EVP_aes_128_ecb(), NULL, NULL, NULL) &&
            EVP_DecryptInit_ex2(opener, EVP_aes_128_gcm(), NULL, NULL, NULL)) ||
           fail("this OpenSSL cannot run HKDF with SHA-256, or AES-128, which QUIC needs");
}

/* HKDF-Expand-Label, of RFC 8446, section 7.1. With a salt, HKDF-Extract comes first. */
MUST_USE static bool derive(const uint8_t *salt, const uint8_t *secret, size_t secret_bytes,
                            const char *prefix, const char *label, uint8_t *out, size_t count)
{
    char info[32] = {0, (char)count};
    info[2] = (char)snprintf(info + 3, sizeof info - 3, "tls13 %s %s", prefix, label);
    int mode = salt ? EVP_KDF_HKDF_MODE_EXTRACT_AND_EXPAND : EVP_KDF_HKDF_MODE_EXPAND_ONLY;
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
        OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret, secret_bytes),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, info, 3 + (size_t)info[2] + 1),
        salt ? OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SALT, (void *)salt, SALT_BYTES)
             : OSSL_PARAM_construct_end(),
        OSSL_PARAM_END,
    };
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
    bool derived = context && EVP_KDF_derive(context, out, count, parameters) == 1;
    EVP_KDF_CTX_free(context);
    return derived;
}

void initial_keys_derive(struct initial_keys *keys, uint32_t version,
                         const struct connection_id *id, enum sender sender)
{
    uint8_t secret[SECRET_BYTES] = {0};
    const char *prefix = version == QUIC_VERSION_2 ? "quicv2" : "quic";
    /* OpenSSL may refuse an empty id. */
    bool derived =
        derive(version == QUIC_VERSION_2 ? salt_2 : salt_1, id->bytes, id->count,
               sender == CLIENT ? "client" : "server", "in", secret, sizeof secret) &&
        derive(NULL, secret, sizeof secret, prefix, "key", keys->key, sizeof keys->key) &&
        derive(NULL, secret, sizeof secret, prefix, "iv", keys->iv, sizeof keys->iv) &&
        derive(NULL, secret, sizeof secret, prefix, "hp", keys->header_key,
               sizeof keys->header_key);
    keys->version = version;
    if (!derived)
        *keys = (struct initial_keys){0};
}

/* RFC 9000, appendix A.3: of the numbers that end in these bytes, the nearest to the expected. */
static uint64_t expand_number(uint64_t expected, uint64_t truncated, size_t bytes)
{
    uint64_t window = UINT64_C(1) << 8 * bytes, number = (expected & ~(window - 1)) | truncated;
    if (number + window / 2 <= expected)
        return number + window;
    return number > expected + window / 2 && number >= window ? number - window : number;
}

bool initial_open(const struct initial_keys *keys, const struct quic_packet *packet,
                  uint64_t *next_number, uint8_t plain[QUIC_MOST_PACKET_BYTES],
                  struct quic_frames *frames)
{
    size_t at = packet->header_bytes, total = packet->total_bytes;
    if (!keys->version || total < at + MOST_NUMBER_BYTES + SAMPLE_BYTES ||
        total > QUIC_MOST_PACKET_BYTES)
        return false;
    uint8_t mask[2 * SAMPLE_BYTES], nonce[sizeof keys->iv];
    int count;
    if (!EVP_EncryptInit_ex2(masker, NULL, keys->header_key, NULL, NULL) ||
        !EVP_EncryptUpdate(masker, mask, &count, packet->bytes + at + MOST_NUMBER_BYTES,
                           SAMPLE_BYTES))
        return false;

    /* Section 5.4.1. */
    memcpy(plain, packet->bytes, total);
    memcpy(nonce, keys->iv, sizeof nonce);
    plain[0] ^= mask[0] & 0x0f;
    size_t number_bytes = (size_t)(plain[0] & 3) + 1;
    for (size_t i = 0; i < number_bytes; i++)
        plain[at + i] ^= mask[1 + i];
    uint64_t number =
        expand_number(*next_number, big_endian(plain + at, number_bytes), number_bytes);
    at += number_bytes;
    for (size_t i = 0; i < sizeof number; i++)
        nonce[sizeof nonce - 1 - i] ^= (uint8_t)(number >> 8 * i);

    *frames = (struct quic_frames){.at = plain + at, .left = total - at - TAG_BYTES};
    bool is_authentic =
        EVP_DecryptInit_ex2(opener, NULL, keys->key, nonce, NULL) &&
        EVP_DecryptUpdate(opener, NULL, &count, plain, (int)at) &&
        EVP_DecryptUpdate(opener, plain + at, &count, plain + at, (int)frames->left) &&
        EVP_CIPHER_CTX_ctrl(opener, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, plain + total - TAG_BYTES) &&
        EVP_DecryptFinal_ex(opener, mask, &count) == 1;
    if (is_authentic && number >= *next_number)
        *next_number = number + 1;
    return is_authentic;
}
