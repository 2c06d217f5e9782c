/* Filler certificates make a chain larger. One belongs to no path of trust, so a peer that accepts
 * a chain accepts it with the filler too (RFC 8446, section 4.4.2). */
#pragma once

#include "program/message.h"

#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdint.h>

#define FILLER_SIZES "0, or from 500 bytes to 1MiB"

MUST_USE bool filler_parse_size(const char *text, int64_t *bytes);

/* Returns a certificate that adds this many bytes to TLS 1.3's Certificate message, or NULL. */
X509 *filler_new(int64_t bytes);

/* Gives a context a small certificate that nobody trusts, and its key. */
MUST_USE bool filler_use_as_leaf(SSL_CTX *context);
