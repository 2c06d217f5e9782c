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

MUST_USE static bool add_route(struct plan *plan, const struct probe_settings *settings,
                               const struct offer *offer, const struct target *target,
                               const struct record *identity, int ip_version)
{
    struct route *route = &plan->routes[plan->route_count++];
    if (!route_init(route, settings, offer, target, identity, ip_version))
        return false;
    if (offer->arm.transport->retried_label && !plan->retried_labels_json)
        plan->retried_labels_json = labels_with(offer->arm.transport->retried_label);
    route->retried_labels_json = plan->retried_labels_json;
    return true;
}

MUST_USE static bool prepare_offers(struct plan *plan, const struct probe_settings *settings,
                                    const struct record *identity)
{
    X509_STORE *authorities = tls_load_authorities("--ca", settings->ca);
    bool ready = authorities != NULL;
    for (size_t i = 0; ready && i < plan->offer_count; i++) {
        struct offer *offer = &plan->offers[i];
        const struct client_transport *transport = offer->arm.transport;
        ready = transport->prepare(offer, settings, authorities, identity) &&
                (!transport->warm_up || transport->warm_up(&offer->arm));
    }
    X509_STORE_free(authorities);
    return ready;
}

bool plan_make(struct plan *plan, const struct probe_settings *settings)
{
    *plan = (struct plan){.inventory = inventory_read(settings)};
    struct record identity = probe_identity(settings);
    parse_arms(plan, &settings->arms);
    identity.baseline = plan->offers[0].arm.name;

    bool both = strcmp(settings->ip, "both") == 0;
    int first_version = both || settings->ip[0] == '4' ? 4 : settings->ip[0] == '6' ? 6 : 0;
    plan->routes = allocate(plan->inventory.count * plan->offer_count * 2 * sizeof *plan->routes);
    for (size_t place = 0; place < plan->inventory.count; place++) {
        const struct target *target = &plan->inventory.targets[place];
        for (size_t i = 0; i < plan->offer_count; i++)
            if (!add_route(plan, settings, &plan->offers[i], target, &identity, first_version) ||
                (both && !add_route(plan, settings, &plan->offers[i], target, &identity, 6)))
                return false;
    }
    return prepare_offers(plan, settings, &identity);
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
