/* The tap's flags, as one value. */
#pragma once

#include "program/flags.h"
#include "tap/watcher.h"

struct tap_settings {
    const char *interface, *file; /* exactly one is set */
    const char *user;
    uint16_t ports[MOST_PORTS];
    size_t port_count;
    int64_t timeout_ns, memory_bytes;

    const char *record, *hash_key, *arm, *baseline;
    int offering; /* the code point of --offering, or ABSENT */
    struct text_list geoip;
    double sample_rate;
    bool tags, any_marker;
};

/* Exits for --help, --version and a wrong call. */
const struct tap_settings *tap_settings_parse(int argc, char **argv);
