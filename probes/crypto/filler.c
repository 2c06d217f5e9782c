#include "crypto/filler.h"

#include "crypto/certificate.h"
#include "crypto/context.h"
#include "program/quantity.h"

#define LEAST_BYTES 500
#define MOST_BYTES (1 << 20)
/* The lengths before a certificate and before its extensions. */
#define ENTRY_BYTES (3 + 2)
/* ECDSA signatures vary in length, so an exact size takes a few tries. DER's length fields skip a
 * few sizes, which are then missed by a byte or two. */
#define TRIES 50

static const struct certificate_request smallest = {
    .common_name = "pqmeter filler", .padding_bytes = 1, .days = 3650};

bool filler_parse_size(const char *text, int64_t *bytes)
{
    return parse_bytes(text, bytes) && (!*bytes || (*bytes >= LEAST_BYTES && *bytes <= MOST_BYTES));
}

X509 *filler_new(int64_t bytes)
{
    struct credential filler = credential_new(&signatures[0]);
    struct certificate_request request = smallest;
    int64_t missing = 1;
    for (int try = 0; try < TRIES && missing; try++) {
        if (!certificate_issue(&filler, &filler, &request)) {
            credential_free(&filler);
            return NULL;
        }
        missing = bytes - ENTRY_BYTES - i2d_X509(filler.certificate, NULL);
        request.padding_bytes += (size_t)missing;
    }
    EVP_PKEY_free(filler.key);
    return filler.certificate;
}

bool filler_use_as_leaf(SSL_CTX *context)
{
    const char *host = "client.invalid";
    struct credential leaf = credential_new(&signatures[0]);
    struct certificate_request request = smallest;
    request.hosts = &host;
    request.host_count = 1;
    bool used = certificate_issue(&leaf, &leaf, &request) &&
                (SSL_CTX_use_cert_and_key(context, leaf.certificate, leaf.key, NULL, 1) ||
                 fail("cannot use a filler certificate: %s", crypto_error()));
    credential_free(&leaf);
    return used;
}
