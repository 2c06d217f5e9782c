/* An arm: what a connection offers. Its text is [NAME=]GROUP[,OPTION=VALUE...]. */
#pragma once

#include "crypto/groups.h"
#include "record/identity.h"
#include "wire/endpoint.h"

#define ARM_GROUPS 32
#define ARM_PROBLEM_BYTES 512

struct arm {
    char name[RECORD_TEXT_BYTES + 1];
    /* The arm's own group, then those with a key share, then the fallbacks. */
    const struct group *groups[ARM_GROUPS];
    size_t group_count, share_count;
    bool other_classical; /* also the classical groups that are not in our table */
    bool is_bare;         /* without the padding that makes its hello a browser's size */
    int64_t pad_bytes;    /* with that padding */
    char cert[RECORD_TEXT_BYTES + 1], key[RECORD_TEXT_BYTES + 1]; /* empty for --cert and --key */
    char ca[RECORD_TEXT_BYTES + 1];                               /* empty for --ca */
    int64_t extra_chain_bytes;
    char ciphers[RECORD_TEXT_BYTES + 1]; /* IANA's names, joined by colons. Empty for the default */
    int64_t split_bytes;                 /* 0 if the ClientHello is written at once */
    char sigalgs[RECORD_TEXT_BYTES + 1]; /* TLS's names, joined by colons. Empty for the default */
    char sni[HOST_BYTES];
    struct endpoint connect_to; /* its host is empty if there is none */
    bool portable;
    int least_version, most_version;
    const struct client_transport *transport; /* under s2n, the one group is from wire/s2n.h */
};

/* Returns false with a problem that says what to change. The groups must be loaded. */
MUST_USE bool arm_parse(const char *text, struct arm *arm, char problem[ARM_PROBLEM_BYTES]);
