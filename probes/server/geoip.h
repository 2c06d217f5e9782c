/* Country and ASN from databases in MaxMind's format, through libmaxminddb. */
#pragma once

#include "program/flags.h"
#include "wire/endpoint.h"

struct place {
    char country[3]; /* empty if unknown */
    int64_t asn;     /* ABSENT if unknown */
};

/* Opens the databases for the life of the process. With none, it loads no library. */
MUST_USE bool geoip_open(const struct text_list *paths);

/* Takes each answer from the first database that has it. */
struct place geoip_find(const union address *address);
