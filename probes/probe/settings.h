/* The probe's flags, as one value. */
#pragma once

#include "program/flags.h"

#define UNLIMITED INT64_MAX

struct probe_settings {
    /* What to probe, and when. */
    struct text_list targets, target_files, arms;
    const char *ip;
    int64_t rounds, interval_ns, concurrency, seed;
    int64_t pause_ns, give_up_rounds;
    double rate;

    /* How. */
    const char *ca, *cert, *key, *path, *historical;
    bool insecure, marker;
    int64_t timeout_ns, max_chain_bytes, requests, request_bytes, body_bytes;
    double resume_share;

    /* Who. */
    const char *country, *device;
    int64_t asn;

    /* Instead of probing. */
    bool list_groups, list_targets, json, on_demand;
    const char *time_operations;
};

/* Exits for --help, --version and a wrong call. */
const struct probe_settings *probe_settings_parse(int argc, char **argv);
