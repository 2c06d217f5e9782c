/* OpenSSL's library context for everything that is measured, and OpenSSL's errors. */
#pragma once

#include <openssl/opensslv.h>
#include <openssl/types.h>

#define PROVIDER_PROPERTY "provider=pqmeter"

/* From 3.5 on OpenSSL has groups of the same names, and this makes it take ours. */
#define PREFER_PROVIDER "?" PROVIDER_PROPERTY

/* Post-quantum certificates, a second key share and QUIC need OpenSSL 3.5. */
#define HAVE_OPENSSL_3_5 OPENSSL_VERSION_PREREQ(3, 5)
#define NEEDS_OPENSSL_3_5                                                          \
    "needs OpenSSL 3.5 or later, and this build has " OPENSSL_VERSION_STR "; set " \
    "OPENSSL_ROOT_DIR to a newer one, or put micromamba on the PATH, and run `make build`"

/* Set by crypto_start. It is not the default context, so Kafka's and the API's own TLS
 * connections are left alone. */
extern OSSL_LIB_CTX *crypto_library;

/* Returns the reason for the oldest error in OpenSSL's queue, and empties the queue. */
const char *crypto_error(void);
