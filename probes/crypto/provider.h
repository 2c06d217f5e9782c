/* The built-in OpenSSL provider that puts liboqs behind TLS. */
#pragma once

#include "crypto/context.h"
#include "program/message.h"

/* Loads the groups and sets up crypto_library. `historical` is the folder of the
 * historical module, or NULL. */
MUST_USE bool crypto_start(const char *historical);
