/* Decides whether a watched connection is recorded, and completes its record. */
#pragma once

#include "output/output.h"
#include "program/message.h"
#include "server/pseudonym.h"
#include "tap/settings.h"

#include <ifaddrs.h>
#include <openssl/ssl.h>

struct recording {
    const struct tap_settings *settings;
    struct output *output; /* the caller opens and closes it */
    struct record identity;
    struct hash_key key;
    char sample_rate_json[32];
    struct ifaddrs *own_addresses; /* NULL for a file */
    SSL *cipher_names;
    EVP_MD *sha256;
    int64_t written;
};

MUST_USE bool recording_open(struct recording *recording, const struct tap_settings *settings);
void recording_close(struct recording *recording);

/* A watcher's `concluded`, with the recording for its context. */
void recording_write(void *context, const struct connection *connection);
