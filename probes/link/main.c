/* pqmeter-link: an emulated link between two network namespaces, for the kernel's own TCP. */
#include "link/forwarder.h"
#include "link/gateway.h"
#include "link/process.h"
#include "link/relay.h"
#include "program/message.h"
#include "program/stop.h"

#include <inttypes.h>
#include <stdio.h>

static void print_counts(const char *name, const struct shaper_counts *counts)
{
    printf("\"%s\":{\"offered\":%" PRId64 ",\"lost\":%" PRId64 ",\"queue_drops\":%" PRId64
           ",\"delivered\":%" PRId64 ",\"overruns\":%" PRId64 ",\"late\":%" PRId64 "}",
           name, counts->offered, counts->lost, counts->queue_drops, counts->delivered,
           counts->overruns, counts->late);
}

int main(int argc, char **argv)
{
    const struct link_settings *settings = link_settings_parse(argc, argv);
    if (settings->command) {
        run_command(settings);
        exit_failed();
    }
    if (settings->forward) {
        if (!run_gateway(settings))
            exit_failed();
        return 0;
    }

    struct shaper shapers[DIRECTIONS];
    shaper_init(&shapers[UPLINK], settings, UPLINK);
    shaper_init(&shapers[DOWNLINK], settings, DOWNLINK);
    if (!stop_on_signals() ||
        !(settings->relay ? relay_connections : forward_packets)(settings, shapers))
        exit_failed();

    printf("{");
    print_counts("uplink", &shapers[UPLINK].counts);
    printf(",");
    print_counts("downlink", &shapers[DOWNLINK].counts);
    printf("}\n");
    shaper_free(&shapers[UPLINK]);
    shaper_free(&shapers[DOWNLINK]);
    return 0;
}
