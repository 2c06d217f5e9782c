#include "probe/give_up.h"

#include <stdlib.h>

void trials_init(struct trials *trials, const struct plan *plan, int64_t rounds)
{
    size_t targets = plan->inventory.count;
    *trials = (struct trials){
        .by_target = allocate(targets * sizeof *trials->by_target),
        .plan = plan,
        .connections = targets ? rounds * (int64_t)(plan->route_count / targets) : 0,
    };
}

void trials_free(struct trials *trials)
{
    free(trials->by_target);
}

static struct trial *trial_of(const struct trials *trials, const struct route *route)
{
    return &trials->by_target[route->target - trials->plan->inventory.targets];
}

bool trials_is_abandoned(const struct trials *trials, const struct route *route)
{
    return trial_of(trials, route)->abandoned;
}

bool trials_all_abandoned(const struct trials *trials)
{
    return trials->abandoned == trials->plan->inventory.count;
}

bool trials_begin(struct trials *trials, const struct route *route)
{
    return trial_of(trials, route)->started++ < trials->connections;
}

/* Only the trial's own failures count. With --concurrency, later connections may fail quickly
 * while an earlier one is still on its way to success. */
void trials_end(struct trials *trials, const struct route *route, bool on_trial,
                const struct record *record)
{
    struct trial *trial = trial_of(trials, route);
    if (record->handshake_ns != ABSENT && record->outcome != OUTCOME_HTTP)
        trial->passed = true;
    if (!on_trial || trial->passed)
        return;
    /* A timeout is slow, and so counts twice, as long as each arm still gets its turn. */
    bool has_two_rounds = trials->connections >=
                          2 * (int64_t)(trials->plan->route_count / trials->plan->inventory.count);
    trial->failures += record->outcome == OUTCOME_TIMEOUT && has_two_rounds ? 2 : 1;
    if (trial->failures >= trials->connections && !atomic_exchange(&trial->abandoned, true))
        trials->abandoned++;
}
