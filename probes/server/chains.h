/* The server's TLS: one context for each certificate chain, chosen from the ClientHello. */
#pragma once

#include "program/message.h"
#include "server/extra_chain.h"
#include "server/settings.h"

#include <openssl/ssl.h>

struct chains {
    const struct server_settings *settings;
    const struct extra_chains *extra;
    bool quic;
    SSL_CTX **contexts; /* a connection starts in the first */
    size_t count;
};

/* Loads the chains and warms up every group. `chains` must not move afterwards. */
MUST_USE bool chains_load(struct chains *chains, const struct server_settings *settings,
                          const struct extra_chains *extra, bool quic);
void chains_free(struct chains *chains);
