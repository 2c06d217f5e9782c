/* Reads a Falcon key from a certificate, in the shape that provider-decoder(7) asks for. */
#include "crypto/falcon.h"
#include "crypto/provider_table.h"

#include <openssl/asn1t.h>
#include <openssl/core_names.h>
#include <openssl/core_object.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/x509.h>

/* SubjectPublicKeyInfo (RFC 5280, section 4.1). OpenSSL's own type would call this decoder again.
 */
typedef struct {
    X509_ALGOR *algorithm;
    ASN1_BIT_STRING *key;
} key_info;

/* clang-format off */
ASN1_SEQUENCE(key_info) = {
    ASN1_SIMPLE(key_info, algorithm, X509_ALGOR),
    ASN1_SIMPLE(key_info, key, ASN1_BIT_STRING),
} static_ASN1_SEQUENCE_END(key_info)

static OSSL_FUNC_BIO_read_ex_fn *core_read;
/* clang-format on */

/* Returns NULL for anything but a well-formed Falcon key. */
static struct falcon_key *parse_key(const unsigned char *der, size_t bytes)
{
    ERR_set_mark();
    key_info *info = (key_info *)ASN1_item_d2i(NULL, &der, (long)bytes, ASN1_ITEM_rptr(key_info));
    ERR_pop_to_mark();
    if (!info)
        return NULL;
    const char *name = OBJ_nid2sn(OBJ_obj2nid(info->algorithm->algorithm));
    const struct signature *signature = name ? signature_by_name(name) : NULL;
    struct falcon_key *key =
        signature && signature->family == FAMILY_FALCON ? falcon_key_new(signature) : NULL;
    if (key && !falcon_key_set_public(key, ASN1_STRING_get0_data(info->key),
                                      (size_t)ASN1_STRING_length(info->key))) {
        falcon_key_free(key);
        key = NULL;
    }
    ASN1_item_free((ASN1_VALUE *)info, ASN1_ITEM_rptr(key_info));
    return key;
}

static int decode(void *decoder, OSSL_CORE_BIO *input, int selection, OSSL_CALLBACK *found,
                  void *argument, OSSL_PASSPHRASE_CALLBACK *ask, void *ask_argument)
{
    (void)decoder, (void)selection, (void)ask, (void)ask_argument;
    unsigned char der[2 * OQS_SIG_falcon_1024_length_public_key];
    size_t bytes = 0;
    void *key = core_read(input, der, sizeof der, &bytes) ? parse_key(der, bytes) : NULL;
    if (!key)
        return 1; /* not an error: another decoder may know it */

    int type = OSSL_OBJECT_PKEY;
    char *name = (char *)((struct falcon_key *)key)->signature->scheme;
    OSSL_PARAM params[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &type),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, name, 0),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE, (void *)&key, sizeof key),
        OSSL_PARAM_END,
    };
    int ok = found(params, argument);
    falcon_key_free(key); /* NULL by now, if key management took it */
    return ok;
}

/* The decoder has no state, but OpenSSL takes NULL for a failure. */
static void *decoder_new(void *provider)
{
    return provider;
}

static void decoder_free(void *decoder)
{
    (void)decoder;
}

static int does_selection(void *provider, int selection)
{
    (void)provider;
    return !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
}

const OSSL_DISPATCH *falcon_decoder_functions(const OSSL_DISPATCH *core)
{
    static const OSSL_DISPATCH functions[] = {
        DISPATCH(DECODER_NEWCTX, decoder_new),
        DISPATCH(DECODER_FREECTX, decoder_free),
        DISPATCH(DECODER_DOES_SELECTION, does_selection),
        DISPATCH(DECODER_DECODE, decode),
        {0},
    };
    for (; core->function_id; core++)
        if (core->function_id == OSSL_FUNC_BIO_READ_EX)
            core_read = OSSL_FUNC_BIO_read_ex(core);
    return functions;
}
