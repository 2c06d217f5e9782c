#include "link/forwarder.h"

#include "link/namespaces.h"
#include "link/port.h"
#include "link/process.h"
#include "program/clock.h"
#include "program/stop.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Sending runs the receiver's TCP, whose answers pile up in the rings meanwhile. */
#define SENDS_A_TURN 32
/* Waking takes tens of microseconds, which only a short link would notice. There, the forwarder
 * wakes early and polls. */
#define SHORT_RTT_NS (8 * NS_PER_MS)
#define EARLY_NS (60 * NS_PER_US)

static void announce(const struct namespaces *ends)
{
    printf("{\"kind\":\"%s\",\"client\":\"/proc/%d/fd/%d\",\"server\":\"/proc/%d/fd/%d\","
           "\"address\":\"%s\"}\n",
           ends->unprivileged ? "user_namespace" : "namespace", getpid(), ends->client, getpid(),
           ends->server, ends->server_address);
    fflush(stdout);
}

static void deliver(struct shaper *shaper, const struct port *outlet)
{
    for (int sent = 0; sent < SENDS_A_TURN; sent++) {
        struct packet *packet = shaper_take(shaper, monotonic_ns());
        if (!packet)
            return;
        shaper->counts.overruns += !port_send(outlet, packet);
        free(packet);
    }
}

bool forward_packets(const struct link_settings *settings, struct shaper shapers[DIRECTIONS])
{
    struct namespaces ends = namespaces_make(settings);
    if (!end_with_parent(settings))
        return false;
    struct port inlets[DIRECTIONS] = {[UPLINK] = port_open(CLIENT_PORT, settings),
                                      [DOWNLINK] = port_open(SERVER_PORT, settings)};
    struct pollfd watched[] = {{.fd = inlets[UPLINK].socket, .events = POLLIN},
                               {.fd = inlets[DOWNLINK].socket, .events = POLLIN},
                               {.fd = stop_descriptor(), .events = POLLIN}};
    set_punctual(true);
    announce(&ends);
    bool works = true;
    while (works && !stop_requested()) {
        for (int way = 0; way < DIRECTIONS; way++) {
            port_receive(&inlets[way], &shapers[way]);
            deliver(&shapers[way], &inlets[!way]);
        }
        int64_t up_ns = shaper_due_ns(&shapers[UPLINK]);
        int64_t down_ns = shaper_due_ns(&shapers[DOWNLINK]);
        int64_t wake_ns = up_ns < down_ns ? up_ns : down_ns;
        if (wake_ns != NEVER && settings->rtt_ns < SHORT_RTT_NS)
            wake_ns -= EARLY_NS;
        works = wait_for_events(watched, sizeof watched / sizeof *watched, wake_ns);
    }
    set_punctual(false);
    for (int way = 0; way < DIRECTIONS; way++)
        shapers[way].counts.overruns += port_close(&inlets[way]);
    return works;
}
