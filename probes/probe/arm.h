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
    int64_t pad_bytes;
    int64_t split_bytes;                 /* 0 if the ClientHello is written at once */
    char sigalgs[RECORD_TEXT_BYTES + 1]; /* TLS's names, joined by colons. Empty for the default */
    char sni[HOST_BYTES];
    struct endpoint connect_to; /* its host is empty if there is none */
    bool portable;
    bool tls12, tls13; /* the versions that it offers */
    bool quic;
    bool s2n; /* its one group is then from wire/s2n.h */
};

/* Returns false with a problem that says what to change. The groups must be loaded. */
MUST_USE bool arm_parse(const char *text, struct arm *arm, char problem[ARM_PROBLEM_BYTES]);
