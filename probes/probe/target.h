/* A target: a server, and what is said to it before TLS begins. */
#pragma once

#include "wire/endpoint.h"

#define TARGET_TEXT_BYTES (HOST_BYTES + sizeof "postgres://[]:65535")

enum starttls { NO_STARTTLS, STARTTLS_SMTP, STARTTLS_POSTGRES };

struct target {
    char text[TARGET_TEXT_BYTES]; /* for records: never with a user, a password or a path */
    struct endpoint endpoint;
    enum starttls starttls;
};

/* Both return NULL, or words that complete "TEXT ...". The first reads HOST[:PORT], alone or after
 * smtp:// or postgres://. The second also reads any URL that leads to TLS, as inventories have. */
const char *target_parse(const char *text, struct target *target);
const char *target_parse_url(const char *text, struct target *target);

/* "smtp", "postgres", or NULL. */
const char *starttls_name(enum starttls starttls);

/* The part of a wrong target that a message may show: what follows any password. */
const char *without_credentials(const char *text);
