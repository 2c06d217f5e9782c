/* The server's flags, as one value. */
#pragma once

#include "program/flags.h"

struct server_settings {
    struct text_list listen, certs, keys, portable_arms, geoip;
    const char *groups, *client_ca, *record, *hash_key, *historical, *extra_chain;
    int64_t timeout_ns, max_body_bytes, threads;
    double sample_rate;
    bool quic;
    const char *stack;
};

/* Exits for --help, --version and a wrong call. */
const struct server_settings *server_settings_parse(int argc, char **argv);
