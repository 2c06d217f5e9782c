/* --extra-chain: each connection draws a size, and gets that much more certificate data. */
#pragma once

#include "program/message.h"

#include <openssl/x509.h>
#include <stdint.h>

#define MOST_EXTRA_CHAINS 32

struct extra_chain {
    char arm[32]; /* the size, as the flag has it */
    int64_t bytes;
    X509 *filler; /* NULL for a size of 0 */
};

/* By size, so that the first is the baseline. */
struct extra_chains {
    struct extra_chain sizes[MOST_EXTRA_CHAINS];
    size_t count;
};

/* Reads the flag's list, which may be NULL. */
MUST_USE bool extra_chains_make(struct extra_chains *chains, const char *list);
void extra_chains_free(struct extra_chains *chains);

/* Returns NULL if there are none. */
const struct extra_chain *extra_chains_draw(const struct extra_chains *chains);
