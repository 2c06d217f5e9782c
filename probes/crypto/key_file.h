/* Private keys in PEM files. OpenSSL does the work, except that it cannot wrap Falcon in PKCS #8.
 */
#pragma once

#include "program/message.h"

#include <openssl/evp.h>
#include <stdbool.h>

/* Returns NULL, having said why, if the file cannot be read, or needs a passphrase. */
EVP_PKEY *key_file_read(const char *path);

MUST_USE bool key_file_write(BIO *file, EVP_PKEY *key);
