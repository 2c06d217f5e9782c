/* A twin of a real chain: the same certificates, with new keys and signatures. */
#pragma once

#include "crypto/certificate.h"

#define MOST_TWIN_CERTIFICATES 16

/* A signature that is NULL stays as in the original. */
struct twin_request {
    const char *path; /* PEM certificates, the leaf first */
    const struct signature *leaf, *root;
    const struct signature *const
        *intermediates; /* the root's child first. With none, as the leaf */
    size_t intermediate_count;
    const char *host; /* takes the place of one of the leaf's names, or NULL */
    int days;
};

/* The first `sent_count` are the original's. The rest are the roots that it leaves out. */
struct twin {
    struct credential levels[2 * MOST_TWIN_CERTIFICATES];
    struct signature rsa_sizes[2 * MOST_TWIN_CERTIFICATES];
    bool is_root[2 * MOST_TWIN_CERTIFICATES];
    size_t sent_count, count;
};

/* Exits on an error. The caller frees each level. */
void twin_make(struct twin *twin, const struct twin_request *request);
