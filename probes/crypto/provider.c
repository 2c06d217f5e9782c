#include "crypto/provider.h"

#include "crypto/groups.h"
#include "crypto/provider_groups.h"
#include "crypto/provider_signatures.h"
#include "crypto/random.h"

#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <string.h>

static OSSL_PROVIDER *standard;

static const OSSL_ALGORITHM *query_operation(void *context, int operation, int *no_cache)
{
    (void)context;
    *no_cache = 0;
    return provider_offered(operation);
}

static int get_capabilities(void *context, const char *capability, OSSL_CALLBACK *describe,
                            void *argument)
{
    (void)context;
    if (strcmp(capability, "TLS-GROUP") == 0)
        return provider_describe_groups(describe, argument);
    if (strcmp(capability, "TLS-SIGALG") == 0)
        return provider_describe_signatures(describe, argument);
    return 0;
}

static int provider_init(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *core,
                         const OSSL_DISPATCH **functions, void **context)
{
    (void)handle;
    static const OSSL_DISPATCH provider_functions[] = {
        DISPATCH(PROVIDER_QUERY_OPERATION, query_operation),
        DISPATCH(PROVIDER_GET_CAPABILITIES, get_capabilities),
        {0},
    };
    provider_offer_groups();
    provider_offer_signatures(core, standard);
    *functions = provider_functions;
    /* Our functions need no context, but those of OpenSSL's that we offer again need theirs. */
    *context = OSSL_PROVIDER_get0_provider_ctx(standard);
    return 1;
}

bool crypto_start(const char *historical)
{
    if (!random_start())
        return false;
    groups_load(historical);
    /* A machine's openssl.cnf must not change what its vantage point offers. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
    crypto_library = OSSL_LIB_CTX_new();
    standard = crypto_library ? OSSL_PROVIDER_load(crypto_library, "default") : NULL;
    if (!standard || !OSSL_PROVIDER_add_builtin(crypto_library, "pqmeter", provider_init) ||
        !OSSL_PROVIDER_load(crypto_library, "pqmeter"))
        return fail("cannot start OpenSSL: %s", crypto_error());
    return true;
}
