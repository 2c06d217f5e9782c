/* The secret behind the pseudonyms. It outlives the process, or every client would be a new one
 * after a restart. */
#pragma once

#include "program/message.h"

#include <openssl/types.h>

struct hash_key {
    EVP_MAC_CTX *hmac; /* keyed, and copied for each hash */
};

/* Reads the key from a file. If the path is NULL, that is this user's own, which is made on first
 * use. Exits if the file cannot be used. */
MUST_USE bool hash_key_load(struct hash_key *key, const char *path);
void hash_key_free(struct hash_key *key);
