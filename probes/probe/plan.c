#include "probe/plan.h"

#include "crypto/tls.h"
#include "probe/transport.h"

#include <stdlib.h>
#include <string.h>

static void parse_arms(struct plan *plan, const struct text_list *texts)
{
    plan->offer_count = texts->count;
    plan->offers = allocate(texts->count * sizeof *plan->offers);
    for (size_t i = 0; i < texts->count; i++) {
        struct arm *arm = &plan->offers[i].arm;
        char problem[ARM_PROBLEM_BYTES];
        if (!arm_parse(texts->items[i], arm, problem))
            die_usage("--arm %.200s: %s", texts->items[i], problem);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(plan->offers[earlier].arm.name, arm->name) == 0)
                die_usage("two arms are named %s; name them apart: --arm NAME=GROUP", arm->name);
    }
}

static void add_route(struct plan *plan, const struct probe_settings *settings,
                      const struct offer *offer, const struct target *target,
                      const struct record *identity, int ip_version)
{
    struct route *route = &plan->routes[plan->route_count++];
    route_init(route, settings, offer, target, identity, ip_version);
    if (offer->arm.transport->retried_label && !plan->retried_labels_json)
        plan->retried_labels_json = labels_with(offer->arm.transport->retried_label);
    route->retried_labels_json = plan->retried_labels_json;
}

struct plan plan_make(const struct probe_settings *settings)
{
    struct plan plan = {.inventory = inventory_read(settings)};
    struct record identity = probe_identity(settings);
    parse_arms(&plan, &settings->arms);
    identity.baseline = plan.offers[0].arm.name;

    bool both = strcmp(settings->ip, "both") == 0;
    int first_version = both || settings->ip[0] == '4' ? 4 : settings->ip[0] == '6' ? 6 : 0;
    plan.routes = allocate(plan.inventory.count * plan.offer_count * 2 * sizeof *plan.routes);
    for (size_t place = 0; place < plan.inventory.count; place++) {
        const struct target *target = &plan.inventory.targets[place];
        for (size_t i = 0; i < plan.offer_count; i++) {
            add_route(&plan, settings, &plan.offers[i], target, &identity, first_version);
            if (both)
                add_route(&plan, settings, &plan.offers[i], target, &identity, 6);
        }
    }

    X509_STORE *authorities = tls_load_authorities("--ca", settings->ca);
    for (size_t i = 0; i < plan.offer_count; i++) {
        const struct client_transport *transport = plan.offers[i].arm.transport;
        transport->prepare(&plan.offers[i], settings, authorities, &identity);
        if (transport->warm_up)
            transport->warm_up(&plan.offers[i].arm);
    }
    X509_STORE_free(authorities);
    return plan;
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->route_count; i++)
        route_free(&plan->routes[i]);
    for (size_t i = 0; i < plan->offer_count; i++)
        offer_free(&plan->offers[i]);
    free(plan->routes);
    free(plan->offers);
    free(plan->inventory.targets);
    free(plan->retried_labels_json);
}
