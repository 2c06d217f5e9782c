/* Reads what a record needs from handshake messages (RFC 8446, section 4). Each function takes a
 * whole message with its 4-byte header, from a peer that is not trusted. */
#pragma once

#include "wire/endpoint.h"
#include "wire/marker.h"

#define MOST_SCHEMES 64
#define MOST_OFFERED_GROUPS 128

struct client_hello {
    int first_share; /* the group of the first key share that is not GREASE, or ABSENT */
    char server_name[HOST_BYTES];
    uint16_t schemes[MOST_SCHEMES];
    size_t scheme_count;
    uint16_t groups[MOST_OFFERED_GROUPS]; /* all that it supports, with a key share or without */
    size_t group_count;
    bool has_early_data;
    bool has_marker;
    struct marker marker;
};

struct server_hello {
    bool is_retry; /* a HelloRetryRequest */
    int version;
    int group; /* ABSENT in TLS 1.2 */
    int cipher;
    bool has_pre_shared_key; /* TLS 1.3 resumes a session */
};

/* TLS 1.2's ServerKeyExchange for ECDHE (RFC 8422, section 5.4). */
struct key_exchange {
    int group, scheme;
};

/* These return false, or ABSENT, for a malformed message. */
MUST_USE bool parse_client_hello(const uint8_t *message, size_t bytes, struct client_hello *hello);
MUST_USE bool parse_server_hello(const uint8_t *message, size_t bytes, struct server_hello *hello);
MUST_USE bool parse_key_exchange(const uint8_t *message, size_t bytes,
                                 struct key_exchange *exchange);
int parse_chain_length(const uint8_t *message, size_t bytes, bool tls13);
int parse_verify_scheme(const uint8_t *message, size_t bytes);

bool hello_offers(const struct client_hello *hello, int group);

/* The first post-quantum signature scheme that it offers, or else its first, or ABSENT. */
int hello_offered_scheme(const struct client_hello *hello);
