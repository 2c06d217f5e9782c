/* What pqmeter-link was asked to do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The exit status where this user cannot have namespaces, so that a caller can turn to --relay. */
#define EXIT_NO_NAMESPACES 3

struct link_settings {
    int64_t rtt_ns, jitter_ns;
    bool pareto, reorder;
    double downlink_bits_per_s, uplink_bits_per_s; /* 0 for no limit */
    double loss;
    int64_t queue_packets, mtu, seed;
    int64_t initcwnd;
    const char *congestion;
    bool ipv6;
    const char *relay; /* the server's address, or NULL for namespaces */
    const char *enter, *forward;
    int64_t parent;
    char **command; /* what follows "--", or NULL */
};

/* Exits with 2 for a wrong call. */
const struct link_settings *link_settings_parse(int argc, char **argv);
