#include "probe/measure.h"

#include "probe/requests.h"
#include "probe/transport.h"
#include "program/clock.h"

static void attempt(const struct probe_settings *settings, struct route *route, bool resume,
                    size_t first_address, struct connection *out)
{
    const struct arm *arm = &route->offer->arm;
    const struct client_transport *transport = arm->quic  ? &quic_client
                                               : arm->s2n ? &s2n_client
                                                          : &tcp_client;
    *out = (struct connection){.settings = settings,
                               .route = route,
                               .record = route->blank,
                               .first_address = first_address,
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

/* A UDP socket always connects, so a closed port shows only once the handshake has begun. */
static bool should_try_next_address(const struct connection *connection)
{
    const struct record *record = &connection->record;
    return connection->next_address && connection->route->offer->arm.quic &&
           record->segments_received == 0 &&
           (record->outcome == OUTCOME_REFUSED || record->outcome == OUTCOME_UNREACHABLE);
}

void measure_connection(const struct probe_settings *settings, struct route *route, bool resume,
                        struct connection *out)
{
    attempt(settings, route, resume, 0, out);
    while (should_try_next_address(out)) {
        /* Its record points into *out, and so is whole again once it is copied back. */
        struct connection earlier = *out;
        attempt(settings, route, resume, earlier.next_address, out);
        earlier.next_address = out->next_address;
        if (out->record.outcome == OUTCOME_LOCAL || out->record.outcome == OUTCOME_UNREACHABLE)
            *out = earlier;
    }
}
