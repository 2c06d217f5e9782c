/* pqmeter-certs: makes a test certificate chain, with any signature at each level. */
#include "crypto/certificate.h"
#include "crypto/key_file.h"
#include "crypto/provider.h"
#include "crypto/random.h"
#include "crypto/twin.h"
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
    const char *out, *like, *leaf, *root;
    struct text_list intermediates, hosts;
    int64_t pad_to_bytes, days;
    bool omit_intermediates;
} settings = {.days = 365};

static const struct flag flags[] = {
    {"out", "DIR", "where to write ca.pem, chain.pem and key.pem", .text = &settings.out},
    {"like", "FILE", "makes a twin of this PEM chain, with its names and extensions",
     .text = &settings.like},
    {"leaf", "SIGNATURE", "the server's key (default: ECDSA-P256, or with --like, same)",
     .text = &settings.leaf},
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
        if (!certificate_issue(&chain->levels[i], &chain->levels[i ? i - 1 : 0], &request))
            exit_failed();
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
        if (!certificate_issue(leaf, leaf - 1, &request))
            exit_failed();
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

struct files {
    BIO *trusted, *sent, *key;
};

static struct files create_files(EVP_PKEY *key)
{
    if (!make_folders(settings.out, 0777))
        die_usage("cannot make --out %s: %s", settings.out, strerror(errno));
    struct files files = {create("ca.pem", 0644), create("chain.pem", 0644),
                          create("key.pem", 0600)};
    if (!key_file_write(files.key, key))
        die("cannot write the key in %s: %s", settings.out, crypto_error());
    return files;
}

static void write_certificate(BIO *file, const struct credential *credential)
{
    if (!PEM_write_bio_X509(file, credential->certificate))
        die("cannot write the certificates in %s: %s", settings.out, crypto_error());
}

static void close_files(struct files *files)
{
    BIO_free(files->trusted);
    BIO_free(files->sent);
    BIO_free(files->key);
}

static void check_settings(void)
{
    if (!settings.out)
        die_usage("say where to write the files: --out DIR");
    if (settings.like && (settings.pad_to_bytes || settings.hosts.count > 1))
        die_usage(
            "a twin has its original's size and names, so it takes no padding, and one --san");
    if (settings.intermediates.count > MOST_INTERMEDIATES)
        die_usage("--intermediate may be given at most %d times", MOST_INTERMEDIATES);
    if (settings.omit_intermediates && !settings.intermediates.count && !settings.like)
        die_usage("--omit-intermediates needs an --intermediate to omit");
    for (size_t i = 0; i < settings.hosts.count; i++)
        for (const char *at = settings.hosts.items[i]; *at; at++)
            if (*at <= ' ' || *at > 'z' || *at == ',')
                die_usage("--san \"%s\" must be one host name in ASCII, or one IP address",
                          settings.hosts.items[i]);
    settings.leaf = settings.leaf ? settings.leaf : settings.like ? "same" : "ECDSA-P256";
    settings.root = settings.root ? settings.root : settings.leaf;
    if (!settings.hosts.count && !settings.like) {
        text_list_add(&settings.hosts, "localhost");
        text_list_add(&settings.hosts, "127.0.0.1");
        text_list_add(&settings.hosts, "::1");
    }
}

static const struct signature *unless_same(const char *name)
{
    return strcmp(name, "same") == 0 ? NULL : require_signature(name);
}

static void make_twin(void)
{
    const struct signature *intermediates[MOST_INTERMEDIATES];
    for (size_t i = 0; i < settings.intermediates.count; i++)
        intermediates[i] = unless_same(settings.intermediates.items[i]);
    struct twin twin = {0};
    twin_make(&twin,
              &(struct twin_request){.path = settings.like,
                                     .leaf = unless_same(settings.leaf),
                                     .root = unless_same(settings.root),
                                     .intermediates = intermediates,
                                     .intermediate_count = settings.intermediates.count,
                                     .host = settings.hosts.count ? settings.hosts.items[0] : NULL,
                                     .days = (int)settings.days});
    struct files files = create_files(twin.levels[0].key);
    for (size_t i = 0; i < twin.count; i++) {
        bool is_sent = i < (settings.omit_intermediates ? 1 : twin.sent_count);
        if (is_sent)
            write_certificate(files.sent, &twin.levels[i]);
        if (!is_sent || twin.is_root[i])
            write_certificate(files.trusted, &twin.levels[i]);
        credential_free(&twin.levels[i]);
    }
    close_files(&files);
}

static void make_chain(void)
{
    struct chain chain = {0};
    chain.levels[chain.count++] = credential_new(require_signature(settings.root));
    for (size_t i = 0; i < settings.intermediates.count; i++)
        chain.levels[chain.count++] =
            credential_new(require_signature(settings.intermediates.items[i]));
    chain.first_sent = settings.omit_intermediates ? chain.count : 1;
    chain.levels[chain.count++] = credential_new(require_signature(settings.leaf));

    issue_authorities(&chain);
    issue_leaf(&chain);
    struct files files = create_files(chain.levels[chain.count - 1].key);
    for (size_t i = chain.count; i-- > 0;) {
        write_certificate(i < chain.first_sent ? files.trusted : files.sent, &chain.levels[i]);
        credential_free(&chain.levels[i]);
    }
    close_files(&files);
}

int main(int argc, char **argv)
{
    parse_flags(&usage, argc, argv);
    check_settings();
    if (!crypto_start(NULL))
        exit_failed();
    if (settings.like)
        make_twin();
    else
        make_chain();
    return 0;
}
