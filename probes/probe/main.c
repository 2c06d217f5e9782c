/* pqmeter-probe: makes TLS connections in shuffled rounds, and writes a record for each. */
#include "crypto/provider.h"
#include "output/output.h"
#include "probe/give_up.h"
#include "probe/group_list.h"
#include "probe/measure.h"
#include "probe/on_demand.h"
#include "probe/operation_times.h"
#include "probe/schedule.h"
#include "program/clock.h"
#include "program/stop.h"
#include "program/thread.h"

#include <stdlib.h>

struct run {
    const struct probe_settings *settings;
    struct plan plan;
    struct schedule schedule;
    struct trials trials;
    struct output *output;
};

/* A connection that has started is finished even after a signal, or slow ones would go missing. */
static bool take_turns(void *state)
{
    struct run *run = state;
    struct turn turn;
    while (!trials_all_abandoned(&run->trials) &&
           schedule_next(&run->schedule, monotonic_ns(), &turn)) {
        struct route *route = &run->plan.routes[turn.route];
        if (trials_is_abandoned(&run->trials, route))
            continue;
        if (!sleep_until(turn.start_ns))
            break;
        struct connection connection;
        bool on_trial = trials_begin(&run->trials, route);
        measure_connection(run->settings, route, turn.resume, &connection);
        trials_end(&run->trials, route, on_trial, &connection.record);
        output_write(run->output, &connection.record);
        if (!sleep_until(monotonic_ns() + run->settings->pause_ns))
            break;
    }
    return true;
}

static bool probe(const struct probe_settings *settings)
{
    struct run run = {.settings = settings};
    if (!plan_make(&run.plan, settings))
        return false;
    schedule_init(&run.schedule, settings, run.plan.route_count);
    trials_init(&run.trials, &run.plan, settings->give_up_rounds);
    allow_many_sockets();
    if (!stop_on_signals() || !output_open(&run.output, "-", WAIT_FOR_ROOM))
        return false;
    bool ran = run_in_threads((size_t)settings->concurrency, take_turns, &run);
    schedule_free(&run.schedule);
    trials_free(&run.trials);
    plan_free(&run.plan);
    return output_close(run.output) && ran;
}

static void list_targets(const struct probe_settings *settings)
{
    struct inventory inventory = inventory_read(settings);
    inventory_print(&inventory);
    free(inventory.targets);
}

int main(int argc, char **argv)
{
    const struct probe_settings *settings = probe_settings_parse(argc, argv);
    if (!crypto_start(settings->historical))
        exit_failed();
    if (settings->list_groups)
        print_groups(settings->json);
    else if (settings->time_operations)
        print_operation_times(settings->time_operations, settings->json);
    else if (settings->list_targets)
        list_targets(settings);
    else if (!(settings->on_demand ? serve_demands(settings) : probe(settings)))
        exit_failed();
    return 0;
}
