/* The targets of a run: those of --target, then those in the files of --targets. */
#pragma once

#include "probe/settings.h"
#include "probe/target.h"

struct inventory {
    struct target *targets; /* for the caller to free */
    size_t count;
};

/* A server that a file lists again is kept once. Exits on an error, having named the bad lines. */
struct inventory inventory_read(const struct probe_settings *settings);

/* Prints each target as a line of JSON. */
void inventory_print(const struct inventory *inventory);
