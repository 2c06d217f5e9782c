#include "probe/measure.h"

#include "probe/requests.h"
#include "probe/transport.h"
#include "program/clock.h"

void measure_connection(const struct probe_settings *settings, struct route *route, bool resume,
                        struct connection *out)
{
    const struct arm *arm = &route->offer->arm;
    const struct client_transport *transport = arm->quic  ? &quic_client
                                               : arm->s2n ? &s2n_client
                                                          : &tcp_client;
    *out = (struct connection){.settings = settings,
                               .route = route,
                               .record = route->blank,
                               .socket = -1,
                               .name_matches = ABSENT};
    struct record *record = &out->record;
    record->transport = transport->name;
    record->start_unix_us = wall_clock_us();
    if (transport->dial(out, resume)) {
        if (transport->shake_hands(out) && settings->requests)
            run_requests(transport, out);
        if (transport->read_counters)
            transport->read_counters(out);
    }
    transport->close(out);
    /* A handshake that the server refused afterwards did not succeed. */
    if (record->outcome == OUTCOME_ALERT && record->ttfb_ns == ABSENT)
        record->handshake_ns = ABSENT;
}
