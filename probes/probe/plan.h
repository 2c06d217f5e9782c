/* What a run measures: one route for each target, IP version and arm. */
#pragma once

#include "probe/inventory.h"
#include "probe/route.h"

struct plan {
    struct inventory inventory;
    struct offer *offers;
    size_t offer_count;
    struct route *routes; /* by target: each has the same number, side by side */
    size_t route_count;
    char *retried_labels_json;
};

/* Checks and prepares everything, so that nothing is loaded once timing starts. */
MUST_USE bool plan_make(struct plan *plan, const struct probe_settings *settings);
void plan_free(struct plan *plan);
