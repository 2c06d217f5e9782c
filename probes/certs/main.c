/* pqmeter-certs: makes a test certificate chain, with any signature at each level. */
#include "crypto/certificate.h"
#include "crypto/key_file.h"
#include "crypto/provider.h"
#include "crypto/random.h"
#include "program/flags.h"
#include "program/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_INTERMEDIATES 2
/* ECDSA and Falcon signatures vary in length, so an exact size takes several tries. */
#define PADDING_TRIES 500

static struct {
    const char *out, *leaf, *root;
    struct text_list intermediates, hosts;
    int64_t pad_to_bytes, days;
    bool omit_intermediates;
} settings = {.leaf = "ECDSA-P256", .days = 365};

static const struct flag flags[] = {
    {"out", "DIR", "where to write ca.pem, chain.pem and key.pem", .text = &settings.out},
    {"leaf", "SIGNATURE", "the server's key (default: ECDSA-P256)", .text = &settings.leaf},
    {"intermediate", "SIGNATURE", "adds an intermediate; up to two, the root's child first",
     .list = &settings.intermediates},
    {"root", "SIGNATURE", "the root's key (default: as the leaf)", .text = &settings.root},
    {"san", "HOST", "a name or address; may be repeated (default: localhost, 127.0.0.1, ::1)",
     .list = &settings.hosts},
    {"pad-to", "SIZE", "pads the leaf until the certificates in chain.pem total this, in DER",
     .bytes = &settings.pad_to_bytes, .least = 1, .most = 0x1p23},
    {"omit-intermediates", NULL, "puts the intermediates in ca.pem, so that they are not sent",
     .on = &settings.omit_intermediates},
    {"days", "N", "how long the certificates are valid (default: 365)", .count = &settings.days,
     .least = 1, .most = 7300},
    {0},
};

static const struct usage usage = {
    .summary = "Makes a certificate chain for tests. The keys of its authorities are not kept.",
    .example = "pqmeter-certs --out certs --leaf ML-DSA-44 --intermediate Falcon-512",
    .tables = {flags},
};

/* From the root to the leaf. */
struct chain {
    struct credential levels[MOST_INTERMEDIATES + 2];
    size_t count;
    size_t first_sent;
};

static const struct signature *require_signature(const char *name)
{
    const struct signature *signature = signature_by_name(name);
    if (signature && !signature_is_usable(signature))
        die_usage("%s " NEEDS_OPENSSL_3_5, signature->name);
    if (signature)
        return signature;
    char names[512] = "";
    for (size_t i = 0, at = 0; i < signature_count && at < sizeof names; i++)
        at += (size_t)snprintf(names + at, sizeof names - at, " %s", signatures[i].name);
    die_usage("\"%s\" is not a signature; choose from:%s", name, names);
}

static int64_t sent_bytes(const struct chain *chain)
{
    int64_t total = 0;
    for (size_t i = chain->first_sent; i < chain->count; i++)
        total += i2d_X509(chain->levels[i].certificate, NULL);
    return total;
}

static void issue_authorities(struct chain *chain)
{
    /* Unique names, so that the ca.pem files of several chains can be joined into one. */
    uint32_t tag = (uint32_t)random_bits();
    for (size_t i = 0; i + 1 < chain->count; i++) {
        char name[64];
        snprintf(name, sizeof name, "pqmeter test CA %08" PRIx32 " level %zu", tag, i);
        struct certificate_request request = {.common_name = name, .days = (int)settings.days};
        certificate_issue(&chain->levels[i], &chain->levels[i ? i - 1 : 0], &request);
    }
}

static void issue_leaf(struct chain *chain)
{
    struct credential *leaf = &chain->levels[chain->count - 1];
    struct certificate_request request = {.common_name = "pqmeter test leaf",
                                          .hosts = settings.hosts.items,
                                          .host_count = settings.hosts.count,
                                          .padding_bytes = settings.pad_to_bytes ? 1 : 0,
                                          .days = (int)settings.days};
    for (int try = 0; try < PADDING_TRIES; try++) {
        certificate_issue(leaf, leaf - 1, &request);
        int64_t missing = settings.pad_to_bytes - sent_bytes(chain);
        if (!settings.pad_to_bytes || missing == 0)
            return;
        if ((int64_t)request.padding_bytes + missing < 1)
            die_usage("--pad-to %" PRId64 " is too small: this chain takes %" PRId64 " bytes",
                      settings.pad_to_bytes, sent_bytes(chain));
        request.padding_bytes += (size_t)missing;
    }
    die("DER's length fields skip the size %" PRId64 "; ask for a few bytes more",
        settings.pad_to_bytes);
}

static BIO *create(const char *name, mode_t mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", settings.out, name);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    if (file < 0 || fchmod(file, mode) != 0)
        die("cannot write %s: %s", path, strerror(errno));
    return BIO_new_fd(file, BIO_CLOSE);
}

static void write_files(const struct chain *chain)
{
    BIO *trusted = create("ca.pem", 0644), *sent = create("chain.pem", 0644);
    BIO *key = create("key.pem", 0600);
    bool written = key_file_write(key, chain->levels[chain->count - 1].key);
    for (size_t i = chain->count; i-- > 0;)
        written = written && PEM_write_bio_X509(i < chain->first_sent ? trusted : sent,
                                                chain->levels[i].certificate);
    if (!written)
        die("cannot write the files in %s: %s", settings.out, crypto_error());
    BIO_free(trusted);
    BIO_free(sent);
    BIO_free(key);
}

static void check_settings(void)
{
    if (!settings.out)
        die_usage("say where to write the files: --out DIR");
    if (settings.intermediates.count > MOST_INTERMEDIATES)
        die_usage("--intermediate may be given at most %d times", MOST_INTERMEDIATES);
    if (settings.omit_intermediates && !settings.intermediates.count)
        die_usage("--omit-intermediates needs an --intermediate to omit");
    for (size_t i = 0; i < settings.hosts.count; i++)
        for (const char *at = settings.hosts.items[i]; *at; at++)
            if (*at <= ' ' || *at > 'z' || *at == ',')
                die_usage("--san \"%s\" must be one host name in ASCII, or one IP address",
                          settings.hosts.items[i]);
    if (!settings.hosts.count) {
        text_list_add(&settings.hosts, "localhost");
        text_list_add(&settings.hosts, "127.0.0.1");
        text_list_add(&settings.hosts, "::1");
    }
}

int main(int argc, char **argv)
{
    parse_flags(&usage, argc, argv);
    check_settings();
    crypto_start(NULL);

    struct chain chain = {0};
    const char *root = settings.root ? settings.root : settings.leaf;
    chain.levels[chain.count++] = credential_new(require_signature(root));
    for (size_t i = 0; i < settings.intermediates.count; i++)
        chain.levels[chain.count++] =
            credential_new(require_signature(settings.intermediates.items[i]));
    chain.first_sent = settings.omit_intermediates ? chain.count : 1;
    chain.levels[chain.count++] = credential_new(require_signature(settings.leaf));

    issue_authorities(&chain);
    issue_leaf(&chain);
    if (!make_folders(settings.out, 0777))
        die_usage("cannot make --out %s: %s", settings.out, strerror(errno));
    write_files(&chain);
    for (size_t i = 0; i < chain.count; i++)
        credential_free(&chain.levels[i]);
    return 0;
}
