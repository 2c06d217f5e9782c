/* The linker sends the calls to liboqs's two builds of ML-KEM-768 through here, which shows which
 * one ran without relying on the code under test. */
#include "crypto/code_path.h"
#include "crypto/hybrid.h"
#include "crypto/provider.h"
#include "crypto/signatures.h"
#include "crypto/tls.h"
#include "tests/check.h"

#include <oqs/common.h>

static int portable_calls, assembly_calls;

#define COUNT_CALLS(function, counter)                                                    \
    int __real_##function(uint8_t *, const uint8_t *, const uint8_t *);                   \
    int __wrap_##function(uint8_t *secret, const uint8_t *ciphertext, const uint8_t *key) \
    {                                                                                     \
        (counter)++;                                                                      \
        return __real_##function(secret, ciphertext, key);                                \
    }

COUNT_CALLS(PQCP_MLKEM_NATIVE_MLKEM768_C_dec, portable_calls)
#ifdef __x86_64__
COUNT_CALLS(PQCP_MLKEM_NATIVE_MLKEM768_X86_64_dec, assembly_calls)
#else
COUNT_CALLS(PQCP_MLKEM_NATIVE_MLKEM768_AARCH64_dec, assembly_calls)
#endif

static const char *best_path(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? "avx2" : "portable";
#else
    return "neon";
#endif
}

/* Returns the path that was reported, having checked that both sides got one secret. */
static const char *exchange(const struct group *group, bool portable)
{
    static uint8_t server_share[1 << 15];
    uint8_t client_secret[128], server_secret[128];
    struct kem_meter meter = {.portable = portable};
    struct hybrid_key *client = hybrid_new(group), *server = hybrid_new(group);
    size_t share_bytes = group_server_share_bytes(group);
    kem_use_meter(&meter);
    CHECK(hybrid_generate(client));
    CHECK(!hybrid_set_share(server, client->share, group_client_share_bytes(group) - 1));
    CHECK(hybrid_set_share(server, client->share, group_client_share_bytes(group)));
    CHECK(hybrid_encapsulate(server, server_share, server_secret));
    CHECK(!hybrid_decapsulate(client, server_share, share_bytes - 1, client_secret));
    CHECK(hybrid_decapsulate(client, server_share, share_bytes, client_secret));
    kem_use_meter(NULL);
    CHECK(memcmp(client_secret, server_secret, group_secret_bytes(group)) == 0);
    CHECK(meter.keygen_ns > 0 && meter.encaps_ns > 0 && meter.decaps_ns > 0);
    hybrid_free(client);
    hybrid_free(server);
    return meter.path;
}

static void test_the_reported_path_is_the_code_that_ran(void)
{
    const struct group *group = group_by_name("X25519MLKEM768");
    portable_calls = assembly_calls = 0;
    CHECK_TEXT(exchange(group, true), "portable");
    CHECK(portable_calls == 1 && assembly_calls == 0);
    CHECK_TEXT(exchange(group, false), best_path());
    CHECK(assembly_calls == (strcmp(best_path(), "portable") != 0));
}

static void test_a_tls_handshake_runs_liboqs_even_if_openssl_has_its_own_ml_kem(void)
{
    const struct group *group = group_by_name("X25519MLKEM768");
    portable_calls = assembly_calls = 0;
    CHECK(tls_warm_up(&group, 1, false));
    CHECK(portable_calls + assembly_calls == 1);
}

static void test_every_group_agrees_on_a_secret_on_both_paths(void)
{
    for (size_t i = 0; i < group_count; i++) {
        if (!groups[i].kem)
            continue;
        CHECK_TEXT(exchange(&groups[i], true), "portable");
        bool is_portable = strcmp(exchange(&groups[i], false), "portable") == 0;
        /* A KEM that the build left without its assembly would be timed unfairly. */
        CHECK(!is_portable || strcmp(best_path(), "avx2") != 0);
    }
}

static void test_a_share_that_gives_a_zero_secret_is_refused(void)
{
    const struct group *group = group_by_name("X25519MLKEM768");
    uint8_t server_share[1120], secret[64];
    struct hybrid_key *client = hybrid_new(group), *server = hybrid_new(group);
    CHECK(hybrid_generate(client));
    memset(client->share + group->kem->public_key_bytes, 0, group->curve->share_bytes);
    CHECK(hybrid_set_share(server, client->share, group_client_share_bytes(group)));
    CHECK(!hybrid_encapsulate(server, server_share, secret));
    hybrid_free(client);
    hybrid_free(server);
}

static const char *path_of_signing(EVP_PKEY *key, bool portable)
{
    uint8_t signature[2048];
    size_t bytes = sizeof signature;
    struct kem_meter meter = {.portable = portable};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    kem_use_meter(&meter);
    CHECK(EVP_DigestSignInit_ex(context, NULL, NULL, crypto_library, NULL, key, NULL) > 0);
    CHECK(EVP_DigestSign(context, signature, &bytes, (const uint8_t *)"text", 4) > 0);
    kem_use_meter(NULL);
    EVP_MD_CTX_free(context);
    return code_path_end();
}

static void test_falcon_signs_in_portable_c_for_a_portable_arm(void)
{
    EVP_PKEY *key = signature_keygen(signature_by_name("Falcon-512"));
    CHECK_TEXT(path_of_signing(key, false), best_path());
    CHECK_TEXT(path_of_signing(key, true), "portable");
    EVP_PKEY_free(key);
}

int main(void)
{
    CHECK(crypto_start(NULL));
    test_the_reported_path_is_the_code_that_ran();
    test_a_tls_handshake_runs_liboqs_even_if_openssl_has_its_own_ml_kem();
    test_every_group_agrees_on_a_secret_on_both_paths();
    test_a_share_that_gives_a_zero_secret_is_refused();
    if (HAVE_OPENSSL_3_5)
        test_falcon_signs_in_portable_c_for_a_portable_arm();
}
