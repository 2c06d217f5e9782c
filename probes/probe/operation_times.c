#include "probe/operation_times.h"

#include "crypto/context.h"
#include "crypto/groups.h"
#include "crypto/signatures.h"
#include "program/clock.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BUDGET_NS (60 * NS_PER_MS)
#define MOST_RUNS 1001
/* A slow operation gets a longer budget, to reach this many runs. */
#define FEW_RUNS 9
#define LONG_BUDGET_NS (600 * NS_PER_MS)
/* Holds any key, ciphertext or signature. The largest is SLH-DSA-256f's, at 49,856 bytes. */
#define BUFFER_BYTES 65536
/* What a TLS 1.3 server signs, with SHA-384 (RFC 8446, section 4.4.3). */
#define MESSAGE_BYTES (64 + 33 + 1 + 48)

/* One algorithm. Its operations run in order, each on what the one before left here. */
struct subject {
    const char *name;
    const struct kem *kem;
    const struct curve *curve;
    const struct signature *signature;
    EVP_PKEY *key;
    struct kem_meter meter;
    size_t output_bytes;
    uint8_t public_key[BUFFER_BYTES], private_key[BUFFER_BYTES], output[BUFFER_BYTES];
    uint8_t secret[EVP_MAX_MD_SIZE];
};

struct operation {
    const char *name;
    bool (*run)(struct subject *subject);
};

static bool run_kem_keygen(struct subject *s)
{
    s->output_bytes = s->kem->public_key_bytes;
    return kem_keygen(s->kem, s->public_key, s->private_key);
}

static bool run_encaps(struct subject *s)
{
    s->output_bytes = s->kem->ciphertext_bytes;
    return kem_encaps(s->kem, s->output, s->secret, s->public_key);
}

static bool run_decaps(struct subject *s)
{
    s->output_bytes = s->kem->secret_bytes;
    return kem_decaps(s->kem, s->secret, s->output, s->private_key);
}

static bool run_curve_keygen(struct subject *s)
{
    s->output_bytes = s->curve->share_bytes;
    EVP_PKEY_free(s->key);
    s->key = curve_keygen(s->curve, s->public_key);
    return s->key;
}

static bool run_derive(struct subject *s)
{
    s->output_bytes = s->curve->secret_bytes;
    return curve_derive(s->curve, s->key, s->public_key, s->secret);
}

static bool run_signature_keygen(struct subject *s)
{
    EVP_PKEY_free(s->key);
    s->key = signature_keygen(s->signature);
    s->output_bytes = 0;
    return s->key != NULL;
}

static bool sign_or_verify(struct subject *s, bool sign)
{
    static const uint8_t message[MESSAGE_BYTES];
    /* TLS 1.3 signs with RSA-PSS. */
    OSSL_PARAM pss[] = {OSSL_PARAM_utf8_string("pad-mode", "pss", strlen("pss")),
                        OSSL_PARAM_utf8_string("saltlen", "digest", strlen("digest")),
                        OSSL_PARAM_END};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (sign)
        s->output_bytes = BUFFER_BYTES;
    bool done =
        context &&
        (sign ? EVP_DigestSignInit_ex : EVP_DigestVerifyInit_ex)(
            context, NULL, s->signature->digest, crypto_library, NULL, s->key,
            s->signature->family == FAMILY_RSA ? pss : NULL) > 0 &&
        (sign ? EVP_DigestSign(context, s->output, &s->output_bytes, message, sizeof message)
              : EVP_DigestVerify(context, s->output, s->output_bytes, message, sizeof message)) > 0;
    EVP_MD_CTX_free(context);
    return done;
}

static bool run_sign(struct subject *s)
{
    return sign_or_verify(s, true);
}

static bool run_verify(struct subject *s)
{
    return sign_or_verify(s, false);
}

static const struct operation kem_operations[] = {
    {"keygen", run_kem_keygen}, {"encaps", run_encaps}, {"decaps", run_decaps}, {0}};
static const struct operation curve_operations[] = {
    {"keygen", run_curve_keygen}, {"derive", run_derive}, {0}};
static const struct operation signature_operations[] = {
    {"keygen", run_signature_keygen}, {"sign", run_sign}, {"verify", run_verify}, {0}};

static int64_t time_once(struct subject *subject, const struct operation *operation, bool portable)
{
    subject->meter.portable = portable;
    code_path_begin(portable);
    int64_t start_ns = monotonic_ns();
    if (!operation->run(subject))
        die("%s failed at %s: %s", subject->name, operation->name, crypto_error());
    int64_t elapsed_ns = monotonic_ns() - start_ns;
    subject->meter.path = code_path_end();
    return elapsed_ns;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static double median_us(int64_t *times_ns, size_t count)
{
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    size_t middle = (count - 1) / 2;
    return (double)times_ns[middle] / (double)NS_PER_US;
}

struct timing {
    const char *path;
    size_t runs;
    double dispatched_us, portable_us; /* the second is 0 where OpenSSL does the work */
};

/* The two paths take turns, so that drift in the machine's speed touches both alike. */
static struct timing time_operation(struct subject *subject, const struct operation *operation)
{
    bool from_liboqs =
        subject->kem || (subject->signature && subject->signature->family == FAMILY_FALCON);
    int64_t dispatched_ns[MOST_RUNS], portable_ns[MOST_RUNS];
    size_t runs = 0;
    int64_t start_ns = monotonic_ns();
    do {
        portable_ns[runs] = from_liboqs ? time_once(subject, operation, true) : 0;
        dispatched_ns[runs] = time_once(subject, operation, false);
        runs++;
    } while (runs < MOST_RUNS &&
             monotonic_ns() - start_ns < (runs < FEW_RUNS ? LONG_BUDGET_NS : BUDGET_NS));
    return (struct timing){from_liboqs ? subject->meter.path : "openssl", runs,
                           median_us(dispatched_ns, runs), median_us(portable_ns, runs)};
}

struct table {
    const char *prefix;
    bool json;
    size_t rows;
};

static void print_row(struct table *table, const struct subject *subject, const char *operation,
                      const struct timing *timing)
{
    char portable[32], bytes[32];
    const char *none = table->json ? "null" : "-";
    snprintf(portable, sizeof portable, "%.1f", timing->portable_us);
    snprintf(bytes, sizeof bytes, "%zu", subject->output_bytes);
    if (!table->json && !table->rows)
        printf("%-19s %-9s %-9s %14s %14s %6s %6s\n", "algorithm", "operation", "code path",
               "dispatched us", "portable us", "bytes", "runs");
    if (table->json)
        printf("%s\n", table->rows ? "," : "[");
    printf(
        table->json
            ? "{\"algorithm\":\"%s\",\"operation\":\"%s\",\"path\":\"%s\",\"dispatched_us\":%.1f,"
              "\"portable_us\":%s,\"bytes\":%s,\"runs\":%zu}"
            : "%-19s %-9s %-9s %14.1f %14s %6s %6zu\n",
        subject->name, operation, timing->path, timing->dispatched_us,
        timing->portable_us > 0 ? portable : none, subject->output_bytes ? bytes : none,
        timing->runs);
    fflush(stdout);
    table->rows++;
}

static void time_subject(struct table *table, const struct group *group,
                         const struct signature *signature)
{
    const char *name = signature ? signature->name : group->kem ? group->kem_name : group->name;
    if (strcmp(table->prefix, "all") != 0 &&
        strncasecmp(name, table->prefix, strlen(table->prefix)) != 0)
        return;
    struct subject *subject = allocate(sizeof *subject);
    subject->name = name;
    subject->signature = signature;
    subject->kem = signature ? NULL : group->kem;
    subject->curve = signature ? NULL : group->curve;
    const struct operation *operation = signature    ? signature_operations
                                        : group->kem ? kem_operations
                                                     : curve_operations;
    kem_use_meter(&subject->meter);
    for (; operation->name; operation++) {
        struct timing timing = time_operation(subject, operation);
        print_row(table, subject, operation->name, &timing);
    }
    kem_use_meter(NULL);
    EVP_PKEY_free(subject->key);
    free(subject);
}

static bool repeats_a_kem(const struct group *group)
{
    for (const struct group *earlier = groups; group->kem && earlier < group; earlier++)
        if (earlier->kem && strcmp(earlier->kem_name, group->kem_name) == 0)
            return true;
    return false;
}

void print_operation_times(const char *prefix, bool json)
{
    struct table table = {.prefix = prefix, .json = json};
    for (size_t i = 0; i < group_count; i++)
        if (group_is_usable(&groups[i]) && !repeats_a_kem(&groups[i]))
            time_subject(&table, &groups[i], NULL);
    for (size_t i = 0; i < signature_count; i++)
        if (signature_is_usable(&signatures[i]))
            time_subject(&table, NULL, &signatures[i]);
    if (!table.rows)
        die_usage("no algorithm in this build starts with \"%s\"; try ML-KEM, ECDSA or all",
                  prefix);
    if (json)
        printf("\n]\n");
}
