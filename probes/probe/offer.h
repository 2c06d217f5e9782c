/* An arm, made ready for OpenSSL. */
#pragma once

#include "probe/arm.h"
#include "probe/settings.h"
#include "program/message.h"
#include "wire/marker.h"

#include <openssl/ssl.h>

struct extension {
    const void *content;
    size_t bytes;
};

struct offer {
    struct arm arm;
    SSL_CTX *context;              /* or, for stack=s2n, */
    struct s2n_config *s2n_config; /* this */
    struct wire_marker marker;
    struct extension marker_extension, padding_extension;
};

/* For a transport on OpenSSL: makes the context for offer->arm. The offer must not move
 * afterwards. `identity` gives the marker its experiment, baseline, vantage and device. */
MUST_USE bool offer_make_context(struct offer *offer, const SSL_METHOD *method,
                                 const struct probe_settings *settings, X509_STORE *authorities,
                                 const struct record *identity);
void offer_free(struct offer *offer);
