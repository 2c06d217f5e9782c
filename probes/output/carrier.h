/* A way to hand records to another machine. */
#pragma once

#include "program/message.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define PROBLEM_BYTES 512

enum delivery { DELIVERED, NOT_DELIVERED, TOO_LARGE_TO_DELIVER };

struct carrier {
    const char *name; /* for messages: "Kafka" */
    void *state;

    /* Returns DELIVERED once the other side has stored every line. Otherwise it describes the
     * problem, and some lines may have arrived: their ids make a second copy harmless. It returns
     * soon after `abandon` is set. */
    enum delivery (*send)(void *state, const char *lines, size_t bytes, const atomic_bool *abandon,
                          char problem[PROBLEM_BYTES]);
    void (*close)(void *state);
};

/* Both fail if the library is missing, and exit if a setting is wrong. Neither waits for the
 * network. */
MUST_USE bool kafka_carrier(struct carrier *carrier, const char *brokers_and_topic,
                            const char *properties_file);
MUST_USE bool api_carrier(struct carrier *carrier, const char *url);
