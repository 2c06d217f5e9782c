#include "crypto/key_file.h"

#include "crypto/context.h"
#include "crypto/signatures.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#define LONGEST_FALCON_KEY_BYTES 8192

static int refuse_passphrase(char *passphrase, int room, int writing, void *argument)
{
    (void)writing, (void)argument;
    OPENSSL_cleanse(passphrase, (size_t)room);
    return -1;
}

static EVP_PKEY *import_falcon(const struct signature *signature, const unsigned char *der,
                               int bytes)
{
    EVP_PKEY *key = NULL;
    ASN1_OCTET_STRING *pair = d2i_ASN1_OCTET_STRING(NULL, &der, bytes);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(crypto_library, signature->scheme, NULL);
    if (pair && context && EVP_PKEY_fromdata_init(context) > 0) {
        OSSL_PARAM params[] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY,
                                                       (void *)ASN1_STRING_get0_data(pair),
                                                       (size_t)ASN1_STRING_length(pair)),
                               OSSL_PARAM_END};
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, params);
    }
    EVP_PKEY_CTX_free(context);
    ASN1_STRING_clear_free(pair);
    return key;
}

/* Returns NULL unless the file holds a Falcon key. */
static EVP_PKEY *read_falcon(BIO *file)
{
    EVP_PKEY *key = NULL;
    const ASN1_OBJECT *algorithm;
    const unsigned char *der;
    int bytes;
    PKCS8_PRIV_KEY_INFO *info =
        PEM_read_bio_PKCS8_PRIV_KEY_INFO(file, NULL, refuse_passphrase, NULL);
    if (info && PKCS8_pkey_get0(&algorithm, &der, &bytes, NULL, info)) {
        const struct signature *signature = signature_by_name(OBJ_nid2sn(OBJ_obj2nid(algorithm)));
        if (signature && signature->family == FAMILY_FALCON)
            key = import_falcon(signature, der, bytes);
    }
    PKCS8_PRIV_KEY_INFO_free(info);
    return key;
}

EVP_PKEY *key_file_read(const char *path)
{
    BIO *file = BIO_new_file(path, "r");
    if (!file) {
        warn_usage("cannot read --key %s: %s", path, crypto_error());
        return NULL;
    }
    EVP_PKEY *key =
        PEM_read_bio_PrivateKey_ex(file, NULL, refuse_passphrase, NULL, crypto_library, NULL);
    if (!key && BIO_reset(file) == 0)
        key = read_falcon(file);
    if (!key)
        warn_usage("--key %s must be a PEM private key without a passphrase%s", path,
                   HAVE_OPENSSL_3_5 ? "" : "; a post-quantum one " NEEDS_OPENSSL_3_5);
    BIO_free(file);
    ERR_clear_error();
    return key;
}

static bool write_falcon(BIO *file, EVP_PKEY *key, const struct signature *signature)
{
    unsigned char raw[LONGEST_FALCON_KEY_BYTES], *der = NULL;
    size_t raw_bytes;
    ASN1_OCTET_STRING *pair = ASN1_OCTET_STRING_new();
    PKCS8_PRIV_KEY_INFO *info = PKCS8_PRIV_KEY_INFO_new();
    bool written = pair && info &&
                   EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_PRIV_KEY, raw, sizeof raw,
                                                   &raw_bytes) &&
                   ASN1_OCTET_STRING_set(pair, raw, (int)raw_bytes);
    if (written) {
        int bytes = i2d_ASN1_OCTET_STRING(pair, &der);
        written = bytes > 0 &&
                  PKCS8_pkey_set0(info, OBJ_nid2obj(OBJ_sn2nid(signature->scheme)), 0, V_ASN1_UNDEF,
                                  NULL, der, bytes) &&
                  PEM_write_bio_PKCS8_PRIV_KEY_INFO(file, info);
    }
    OPENSSL_cleanse(raw, sizeof raw);
    ASN1_STRING_clear_free(pair);
    PKCS8_PRIV_KEY_INFO_free(info);
    return written;
}

bool key_file_write(BIO *file, EVP_PKEY *key)
{
    const struct signature *signature = signature_of_key(key);
    if (signature && signature->family == FAMILY_FALCON)
        return write_falcon(file, key, signature);
    return PEM_write_bio_PrivateKey_ex(file, key, NULL, NULL, 0, NULL, NULL, crypto_library, NULL);
}
