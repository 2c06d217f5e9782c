#include "crypto/twin.h"

#include "crypto/context.h"
#include "program/message.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

/* Unassigned, and as long as that of name constraints. */
#define INERT_OID "2.5.29.127"

struct original {
    const char *path;
    X509 *certificates[MOST_TWIN_CERTIFICATES + 1];
    size_t issuers[MOST_TWIN_CERTIFICATES]; /* each one's, among the twin's levels */
    size_t count, intermediate_count;
};

static void read_original(struct original *original)
{
    FILE *file = fopen(original->path, "re");
    if (!file)
        die_usage("cannot read the chain %s: %s", original->path, strerror(errno));
    for (X509 *read; (read = X509_new_ex(crypto_library, NULL));) {
        if (!PEM_read_X509(file, &read, NULL, "")) {
            X509_free(read);
            break;
        }
        original->certificates[original->count++] = read;
        if (original->count > MOST_TWIN_CERTIFICATES)
            die_usage("%s has over %d certificates; give one chain, and no bundle of authorities",
                      original->path, MOST_TWIN_CERTIFICATES);
    }
    fclose(file);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        die_usage("certificate %zu of %s is damaged: %s", original->count + 1, original->path,
                  crypto_error());
    if (!original->count)
        die_usage("%s holds no certificate; it must be PEM in ASCII or UTF-8, the leaf first",
                  original->path);
    ERR_clear_error();
}

/* Returns the count if no certificate has that subject. */
static size_t first_named(const struct original *original, const X509_NAME *name)
{
    size_t at = 0;
    while (at < original->count &&
           X509_NAME_cmp(X509_get_subject_name(original->certificates[at]), name) != 0)
        at++;
    return at;
}

static const struct signature *rsa_of(struct twin *twin, size_t level, int bits)
{
    twin->rsa_sizes[level] = *signature_by_name("RSA-2048");
    twin->rsa_sizes[level].key_bits = bits;
    return &twin->rsa_sizes[level];
}

static const struct signature *same_key(struct twin *twin, size_t level, const X509 *certificate)
{
    const EVP_PKEY *key = X509_get0_pubkey(certificate);
    if (key && (EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_is_a(key, "RSA-PSS")))
        return rsa_of(twin, level, EVP_PKEY_get_bits(key));
    return key ? signature_of_key(key) : NULL;
}

/* A root that is not in the file shows its key in the signature that it made. */
static const struct signature *same_signer(struct twin *twin, size_t level, X509 *child)
{
    const ASN1_BIT_STRING *signature;
    X509_get0_signature(&signature, NULL, child);
    int bytes = ASN1_STRING_length(signature), algorithm = X509_get_signature_nid(child), key;
    if (!OBJ_find_sigid_algs(algorithm, NULL, &key))
        key = algorithm;
    if (key == NID_rsaEncryption || key == NID_rsassaPss)
        return rsa_of(twin, level, 8 * bytes);
    if (key == NID_X9_62_id_ecPublicKey) /* Two numbers of the curve's size, and up to 9 bytes. */
        return signature_by_name(bytes <= 2 * 32 + 9   ? "ECDSA-P256"
                                 : bytes <= 2 * 48 + 9 ? "ECDSA-P384"
                                                       : "ECDSA-P521");
    return signature_by_name(OBJ_nid2ln(key));
}

static void give_key(struct twin *twin, size_t level, const struct signature *signature,
                     const struct original *original)
{
    if (!signature || !signature_is_usable(signature))
        die_usage("%s has a kind of key that pqmeter cannot make; name a signature in place of "
                  "\"same\"",
                  original->path);
    twin->levels[level] = credential_new(signature);
    if (!twin->levels[level].key)
        exit_failed();
}

/* The lab's name for a server must not break the chain's own rules, nor change its size. */
static void make_inert(X509_EXTENSION *extension)
{
    if (OBJ_obj2nid(X509_EXTENSION_get_object(extension)) == NID_name_constraints) {
        ASN1_OBJECT *inert = OBJ_txt2obj(INERT_OID, 1);
        X509_EXTENSION_set_object(extension, inert);
        ASN1_OBJECT_free(inert);
    }
    if (!X509_supported_extension(extension))
        X509_EXTENSION_set_critical(extension, 0);
}

static bool add_name(GENERAL_NAMES *names, const char *text)
{
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_DNS, text, 0);
    return name && sk_GENERAL_NAME_push(names, name);
}

/* The longest name gives way to the host, and to a second name that makes up its length. */
static bool put_host(X509 *leaf, const char *host)
{
    int critical = 0, longest = -1, bytes = 0;
    GENERAL_NAMES *names = X509_get_ext_d2i(leaf, NID_subject_alt_name, &critical, NULL);
    names = names ? names : GENERAL_NAMES_new();
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type == GEN_DNS && ASN1_STRING_length(name->d.dNSName) > bytes) {
            bytes = ASN1_STRING_length(name->d.dNSName);
            longest = i;
        }
    }
    GENERAL_NAME_free(sk_GENERAL_NAME_delete(names, longest));
    char rest[256] = "";
    int rest_bytes = bytes - (int)strlen(host) - 2; /* A name has a tag and a length. */
    if (rest_bytes > 0 && rest_bytes < (int)sizeof rest)
        memset(rest, 'x', (size_t)rest_bytes);
    bool put =
        add_name(names, host) && (!rest[0] || add_name(names, rest)) &&
        X509_add1_ext_i2d(leaf, NID_subject_alt_name, names, critical > 0, X509V3_ADD_REPLACE);
    GENERAL_NAMES_free(names);
    return put;
}

static X509 *copy_of(X509 *original, const char *host, bool is_leaf)
{
    X509 *copy = X509_new_ex(crypto_library, NULL);
    bool copied = copy && X509_set_version(copy, X509_VERSION_3) &&
                  X509_set_serialNumber(copy, X509_get_serialNumber(original)) &&
                  X509_set_subject_name(copy, X509_get_subject_name(original)) &&
                  X509_set_issuer_name(copy, X509_get_issuer_name(original));
    for (int i = 0; copied && i < X509_get_ext_count(original); i++) {
        copied = X509_add_ext(copy, X509_get_ext(original, i), -1);
        if (copied && host)
            make_inert(X509_get_ext(copy, i));
    }
    if (!copied || (host && is_leaf && !put_host(copy, host)))
        die("cannot copy a certificate: %s", crypto_error());
    return copy;
}

/* With the names and the serial number by which its child knows it. */
static X509 *root_above(X509 *child)
{
    X509 *root = X509_new_ex(crypto_library, NULL);
    const ASN1_INTEGER *known = X509_get0_authority_serial(child);
    ASN1_INTEGER *serial = ASN1_INTEGER_dup(known ? known : X509_get0_serialNumber(child));
    BASIC_CONSTRAINTS is_ca = {.ca = 0xff};
    if (!root || !X509_set_version(root, X509_VERSION_3) || !X509_set_serialNumber(root, serial) ||
        !X509_set_subject_name(root, X509_get_issuer_name(child)) ||
        !X509_set_issuer_name(root, X509_get_issuer_name(child)) ||
        !X509_add1_ext_i2d(root, NID_basic_constraints, &is_ca, 1, 0))
        die("cannot make a root: %s", crypto_error());
    ASN1_INTEGER_free(serial);
    return root;
}

static void find_issuers(struct twin *twin, struct original *original)
{
    twin->sent_count = twin->count = original->count;
    for (size_t i = 0; i < original->count; i++) {
        size_t issuer = first_named(original, X509_get_issuer_name(original->certificates[i]));
        if (i && issuer == 0 &&
            first_named(original, X509_get_subject_name(original->certificates[i])))
            die_usage("%s starts with an authority; put the leaf first", original->path);
        original->issuers[i] = issuer < original->count ? issuer : twin->count++;
        twin->is_root[i] = issuer == i;
        original->intermediate_count += i && !twin->is_root[i];
    }
}

static void make_keys(struct twin *twin, const struct original *original,
                      const struct twin_request *request)
{
    size_t left = request->intermediate_count;
    if (left && left != original->intermediate_count)
        die_usage("%s has %zu intermediates, but %zu are named", original->path,
                  original->intermediate_count, left);
    for (size_t i = 0; i < original->count; i++) {
        X509 *certificate = original->certificates[i];
        const struct signature *asked = i && twin->is_root[i] ? request->root
                                        : i && left           ? request->intermediates[--left]
                                                              : request->leaf;
        give_key(twin, i, asked ? asked : same_key(twin, i, certificate), original);
        twin->levels[i].certificate = copy_of(certificate, request->host, i == 0);
        size_t above = original->issuers[i];
        if (above < original->count)
            continue;
        asked = request->root;
        give_key(twin, above, asked ? asked : same_signer(twin, above, certificate), original);
        twin->levels[above].certificate = root_above(certificate);
        twin->is_root[above] = true;
    }
}

void twin_make(struct twin *twin, const struct twin_request *request)
{
    struct original original = {.path = request->path};
    read_original(&original);
    find_issuers(twin, &original);
    make_keys(twin, &original, request);
    for (size_t i = 0; i < twin->count; i++) {
        bool is_sent = i < original.count;
        bool is_pss = is_sent && X509_get_signature_nid(original.certificates[i]) == NID_rsassaPss;
        const struct credential *issuer = &twin->levels[is_sent ? original.issuers[i] : i];
        if (!certificate_seal(&twin->levels[i], issuer, request->days, is_pss))
            die("cannot sign a twin of %s: %s", request->path, crypto_error());
    }
    for (size_t i = 0; i < original.count; i++)
        X509_free(original.certificates[i]);
}
