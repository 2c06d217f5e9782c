/* The TLS settings that the probe and the server share. A function that fails says why. */
#pragma once

#include "crypto/groups.h"
#include "program/message.h"

#include <openssl/ssl.h>

SSL_CTX *tls_context_new(const SSL_METHOD *method);

/* The groups in order of preference. A client sends key shares for the first `shares` of them. */
MUST_USE bool tls_set_groups(SSL_CTX *context, const struct group *const *list, size_t count,
                             size_t shares);

/* The same, followed by the classical groups that OpenSSL has and that no arm is named for. */
MUST_USE bool tls_set_groups_and_others(SSL_CTX *context, const struct group *const *list,
                                        size_t count, size_t shares);

MUST_USE bool tls_use_chain(SSL_CTX *context, const char *chain_path, const char *key_path);

/* The path of the system's authorities, or NULL where OpenSSL's own default is to be used. */
const char *tls_system_authorities(void);

/* The authorities in a PEM file, or the system's if the path is NULL. */
X509_STORE *tls_load_authorities(const char *flag, const char *path);

/* Makes those the only authorities of a context. */
MUST_USE bool tls_trust(SSL_CTX *context, const char *flag, const char *path);

/* Gives the server a new certificate, which the client trusts and verifies. */
MUST_USE bool tls_introduce(SSL_CTX *client, SSL_CTX *server);

/* Runs a handshake in memory for each group, so that no timed connection pays for loading code,
 * filling OpenSSL's caches or touching pages for the first time. It sends nothing. */
MUST_USE bool tls_warm_up(const struct group *const *list, size_t count, bool portable);
