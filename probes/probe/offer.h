/* An arm, made ready for OpenSSL. */
#pragma once

#include "probe/arm.h"
#include "probe/settings.h"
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

/* Makes the context for offer->arm, or exits. The offer must not move afterwards. `identity` gives
 * the marker its experiment, baseline, vantage and device. */
void offer_prepare(struct offer *offer, const struct probe_settings *settings,
                   X509_STORE *authorities, const struct record *identity);

/* Shakes hands in memory, so that the first timed connection is like the others. */
void offer_warm_up(const struct offer *offer);
void offer_free(struct offer *offer);
