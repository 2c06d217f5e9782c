/* The algorithms that the provider offers to OpenSSL, by operation. */
#pragma once

#include <openssl/core.h>
#include <openssl/core_dispatch.h>

/* An entry of a dispatch table. */
#define DISPATCH(operation, function) {OSSL_FUNC_##operation, (void (*)(void))(function)}

void provider_offer(int operation, const char *names, const char *properties,
                    const OSSL_DISPATCH *functions);

/* Returns a list that ends with an empty entry, or NULL if nothing is offered. */
const OSSL_ALGORITHM *provider_offered(int operation);
