/* The built-in OpenSSL provider that puts liboqs behind TLS. */
#pragma once

#include "crypto/context.h"

/* Loads the groups and sets up crypto_library, or exits. `historical` is the folder of the
 * historical module, or NULL. */
void crypto_start(const char *historical);
