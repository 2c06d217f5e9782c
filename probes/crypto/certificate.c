#include "crypto/certificate.h"

#include "crypto/context.h"
#include "crypto/random.h"
#include "program/message.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

/* Under the enterprise number that RFC 5612 sets aside for examples. */
#define PADDING_OID "1.3.6.1.4.1.32473.1"
#define CLOCK_SKEW_S (24L * 3600)

struct credential credential_new(const struct signature *signature)
{
    return (struct credential){.signature = signature, .key = signature_keygen(signature)};
}

void credential_free(struct credential *credential)
{
    EVP_PKEY_free(credential->key);
    X509_free(credential->certificate);
}

static bool set_public_key(X509 *certificate, const struct credential *subject)
{
    if (subject->signature->family != FAMILY_FALCON)
        return X509_set_pubkey(certificate, subject->key);
    /* X509_set_pubkey would need an encoder, which nothing else does. */
    size_t bytes = (size_t)EVP_PKEY_get_bits(subject->key) / 8;
    unsigned char *key = OPENSSL_malloc(bytes);
    if (key &&
        EVP_PKEY_get_octet_string_param(subject->key, OSSL_PKEY_PARAM_PUB_KEY, key, bytes, NULL) &&
        X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                               OBJ_nid2obj(OBJ_sn2nid(subject->signature->scheme)), V_ASN1_UNDEF,
                               NULL, key, (int)bytes))
        return true;
    OPENSSL_free(key);
    return false;
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_hosts(X509 *certificate, const struct certificate_request *request)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool added = names;
    for (size_t i = 0; added && i < request->host_count; i++) {
        ERR_set_mark();
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_IPADD, request->hosts[i], 0);
        ERR_pop_to_mark();
        if (!name)
            name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_DNS, request->hosts[i], 0);
        added = name && sk_GENERAL_NAME_push(names, name);
    }
    added = added && X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0);
    GENERAL_NAMES_free(names);
    return added;
}

static bool add_padding(X509 *certificate, size_t bytes)
{
    unsigned char *zeros = allocate(bytes);
    ASN1_OBJECT *oid = OBJ_txt2obj(PADDING_OID, 1);
    ASN1_OCTET_STRING *content = ASN1_OCTET_STRING_new();
    X509_EXTENSION *extension = NULL;
    bool added = oid && content && ASN1_OCTET_STRING_set(content, zeros, (int)bytes) &&
                 X509_EXTENSION_create_by_OBJ(&extension, oid, 0, content) &&
                 X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    ASN1_OCTET_STRING_free(content);
    ASN1_OBJECT_free(oid);
    free(zeros);
    return added;
}

static bool add_extensions(X509 *certificate, X509 *issuer,
                           const struct certificate_request *request)
{
    bool is_ca = request->host_count == 0;
    return add_extension(certificate, issuer, NID_basic_constraints,
                         is_ca ? "critical,CA:TRUE" : "critical,CA:FALSE") &&
           add_extension(certificate, issuer, NID_key_usage,
                         is_ca ? "critical,keyCertSign" : "critical,digitalSignature") &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
           (issuer == certificate ||
            add_extension(certificate, issuer, NID_authority_key_identifier, "keyid")) &&
           (is_ca ||
            add_extension(certificate, issuer, NID_ext_key_usage, "serverAuth,clientAuth")) &&
           (is_ca || add_hosts(certificate, request)) &&
           (!request->padding_bytes || add_padding(certificate, request->padding_bytes));
}

bool certificate_seal(struct credential *subject, const struct credential *issuer, int days,
                      bool prefers_pss)
{
    X509 *certificate = subject->certificate;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *signer;
    bool is_pss = prefers_pss && issuer->signature->family == FAMILY_RSA;
    bool done =
        context && X509_gmtime_adj(X509_getm_notBefore(certificate), -CLOCK_SKEW_S) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
        set_public_key(certificate, subject) &&
        EVP_DigestSignInit_ex(context, &signer, issuer->signature->digest, crypto_library, NULL,
                              issuer->key, NULL) > 0 &&
        (!is_pss || (EVP_PKEY_CTX_set_rsa_padding(signer, RSA_PKCS1_PSS_PADDING) > 0 &&
                     EVP_PKEY_CTX_set_rsa_pss_saltlen(signer, RSA_PSS_SALTLEN_DIGEST) > 0)) &&
        X509_sign_ctx(certificate, context) > 0;
    EVP_MD_CTX_free(context);
    return done;
}

bool certificate_issue(struct credential *subject, const struct credential *issuer,
                       const struct certificate_request *request)
{
    if (!subject->key)
        return false;
    X509_free(subject->certificate);
    X509 *certificate = subject->certificate = X509_new_ex(crypto_library, NULL);
    /* Positive, and always of one length. */
    uint64_t serial = random_bits() >> 2 | UINT64_C(1) << 62;
    bool issued =
        certificate && X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                   (const unsigned char *)request->common_name, -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
        set_public_key(certificate, subject) &&
        add_extensions(certificate, issuer->certificate, request) &&
        certificate_seal(subject, issuer, request->days, false);
    if (!issued)
        return fail("cannot make the certificate \"%s\": %s", request->common_name, crypto_error());
    return true;
}
