/* Leaves a target on which nothing works, for --give-up. */
#pragma once

#include "probe/plan.h"

#include <stdatomic.h>

/* The first connections to a target are its trial. */
struct trial {
    atomic_llong started, failures;
    atomic_bool passed, abandoned;
};

struct trials {
    struct trial *by_target;
    const struct plan *plan;
    int64_t connections; /* in a trial; 0 if no target is ever left */
    atomic_size_t abandoned;
};

void trials_init(struct trials *trials, const struct plan *plan, int64_t rounds);
void trials_free(struct trials *trials);

/* Any thread may call the rest. */
bool trials_is_abandoned(const struct trials *trials, const struct route *route);
bool trials_all_abandoned(const struct trials *trials);

/* Called around each connection. The first returns whether it is one of the trial. */
bool trials_begin(struct trials *trials, const struct route *route);
void trials_end(struct trials *trials, const struct route *route, bool on_trial,
                const struct record *record);
