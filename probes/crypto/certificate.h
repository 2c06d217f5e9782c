/* Makes test certificates. */
#pragma once

#include "crypto/signatures.h"
#include "program/message.h"

#include <openssl/x509.h>

/* A key, and the certificate for it once that is issued. */
struct credential {
    const struct signature *signature;
    EVP_PKEY *key;
    X509 *certificate;
};

struct certificate_request {
    const char *common_name;
    const char *const *hosts; /* names and IP addresses. With none, the subject is a CA */
    size_t host_count;
    size_t padding_bytes; /* the content of an extension that does nothing */
    int days;
};

/* Makes a new key. If that fails it is NULL, and no certificate can be issued for it. */
struct credential credential_new(const struct signature *signature);
void credential_free(struct credential *credential);

/* Gives the subject a certificate, in place of any that it has. A root is its own issuer. */
MUST_USE bool certificate_issue(struct credential *subject, const struct credential *issuer,
                                const struct certificate_request *request);

/* Gives the subject's certificate its dates and its key, and signs it. */
bool certificate_seal(struct credential *subject, const struct credential *issuer, int days,
                      bool prefers_pss);
