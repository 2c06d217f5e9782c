/* Keyed hashes that stand for a client and its subnet. No address reaches a record. */
#pragma once

#include "server/hash_key.h"
#include "wire/endpoint.h"

#define PSEUDONYM_TEXT_BYTES 17

/* Each returns `text`, or NULL when out of memory. */

/* For a probe: its marker names it, whichever address it comes from. */
const char *pseudonym_of_probe(const struct hash_key *key, const uint8_t *token, size_t bytes,
                               char text[PSEUDONYM_TEXT_BYTES]);

/* For anyone else: the address and the User-Agent, which may be empty. */
const char *pseudonym_of_visitor(const struct hash_key *key, const union address *address,
                                 const char *user_agent, char text[PSEUDONYM_TEXT_BYTES]);

/* The /24 of an IPv4 address, or the /48 of an IPv6 one. */
const char *pseudonym_of_subnet(const struct hash_key *key, const union address *address,
                                char text[PSEUDONYM_TEXT_BYTES]);
