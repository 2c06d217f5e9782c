/* Where records go. A thread of its own does the writing, so no handshake waits for a disk or a
 * network. */
#pragma once

#include "program/flags.h"
#include "record/record.h"

extern const struct flag output_flags[];

/* What to do with a record when the writer has fallen far behind. */
enum when_behind {
    WAIT_FOR_ROOM, /* for a caller that is between connections */
    DROP_RECORD,   /* for one that is timing other connections meanwhile */
};

struct output;

/* Opens --output, or else `fallback`. With neither, `*opened` is NULL. Exits if a flag is wrong. */
MUST_USE bool output_open(struct output **opened, const char *fallback,
                          enum when_behind when_behind);

/* Queues one record. Any thread may call this. */
void output_write(struct output *output, const struct record *record);

/* Writes what is queued and frees the output. Returns false, having said why, if any record was
 * lost or left behind in a temporary spool. */
MUST_USE bool output_close(struct output *output);
