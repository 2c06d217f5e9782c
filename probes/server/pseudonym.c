#include "server/pseudonym.h"

#include <openssl/evp.h>
#include <string.h>

/* The kind comes first, so that inputs of different kinds cannot give one hash. */
static const char *hash(const struct hash_key *key, char kind, const void *bytes, size_t count,
                        const char *more, char text[PSEUDONYM_TEXT_BYTES])
{
    unsigned char input[512] = {(unsigned char)kind, (unsigned char)count}, mac[EVP_MAX_MD_SIZE];
    size_t more_count = strnlen(more, sizeof input - 2 - count), mac_bytes;
    memcpy(input + 2, bytes, count);
    memcpy(input + 2 + count, more, more_count);
    EVP_MAC_CTX *hmac = EVP_MAC_CTX_dup(key->hmac);
    bool done = hmac && EVP_MAC_update(hmac, input, 2 + count + more_count) &&
                EVP_MAC_final(hmac, mac, &mac_bytes, sizeof mac);
    EVP_MAC_CTX_free(hmac);
    if (!done)
        return NULL;
    for (size_t i = 0; i + 1 < PSEUDONYM_TEXT_BYTES; i++)
        text[i] = "0123456789abcdef"[mac[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    text[PSEUDONYM_TEXT_BYTES - 1] = '\0';
    return text;
}

const char *pseudonym_of_probe(const struct hash_key *key, const uint8_t *token, size_t bytes,
                               char text[PSEUDONYM_TEXT_BYTES])
{
    return hash(key, 'p', token, bytes, "", text);
}

const char *pseudonym_of_visitor(const struct hash_key *key, const union address *address,
                                 const char *user_agent, char text[PSEUDONYM_TEXT_BYTES])
{
    if (address_ip_version(address) == 6)
        return hash(key, 'v', &address->v6.sin6_addr, 128 / 8, user_agent, text);
    return hash(key, 'v', &address->v4.sin_addr, 32 / 8, user_agent, text);
}

const char *pseudonym_of_subnet(const struct hash_key *key, const union address *address,
                                char text[PSEUDONYM_TEXT_BYTES])
{
    if (address_ip_version(address) == 6)
        return hash(key, 's', &address->v6.sin6_addr, 48 / 8, "", text);
    return hash(key, 's', &address->v4.sin_addr, 24 / 8, "", text);
}
