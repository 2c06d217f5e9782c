/* Decides whether a connection is recorded, and says who the client was without saying who it is.
 */
#pragma once

#include "output/output.h"
#include "program/message.h"
#include "server/extra_chain.h"
#include "server/pseudonym.h"
#include "server/settings.h"
#include "wire/trace.h"

struct recorder {
    struct output *output; /* NULL if nothing is recorded */
    struct record blank;
    struct hash_key key;
    bool everyone;
    char *visitor_labels_json; /* says who assigned the arm, where no probe did */
    const char *smallest_extra_chain;
    double sample_rate;
    char sample_rate_json[32];
};

/* The recorder must not move afterwards. */
MUST_USE bool recorder_open(struct recorder *recorder, const struct server_settings *settings,
                            const struct extra_chains *extra);

/* Writes what is left. Returns false if any record was lost. */
MUST_USE bool recorder_close(struct recorder *recorder);

/* The marker's arm; else the first key share, or "no_key_share"; and "unknown" before a
 * ClientHello has been read. */
const char *arm_shown(const struct trace *trace);

/* Completes the trace's record and writes it, if this connection is one to be recorded. */
void recorder_write(const struct recorder *recorder, const struct trace *trace,
                    const union address *client, const char *user_agent);
