#include "crypto/context.h"

#include <openssl/err.h>
#include <string.h>

OSSL_LIB_CTX *crypto_library;

const char *crypto_error(void)
{
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "OpenSSL gave no reason";
}
