#include "probe/measure.h"

#include "probe/requests.h"
#include "probe/transport.h"
#include "program/clock.h"

/* A handshake that the server never accepted, or refused afterwards, has no time. */
static void end_at_acceptance(struct connection *connection)
{
    struct record *record = &connection->record;
    int64_t accepted_ns = connection->trace.accepted_ns;
    bool was_refused = record->outcome == OUTCOME_ALERT && record->ttfb_ns == ABSENT;
    if (was_refused || (trace_needs_acceptance(&connection->trace) && !accepted_ns))
        record->handshake_ns = ABSENT;
    else if (trace_needs_acceptance(&connection->trace))
        record->handshake_ns = accepted_ns - connection->handshake_start_ns;
}

static void converse(const struct client_transport *transport, struct connection *connection)
{
    if (!transport->shake_hands(connection))
        return;
    if (connection->settings->requests)
        run_requests(transport, connection);
    else if (trace_needs_acceptance(&connection->trace))
        transport->await_acceptance(connection);
    end_at_acceptance(connection);
}

static void attempt(const struct probe_settings *settings, struct route *route, bool resume,
                    size_t first_address, struct connection *out)
{
    const struct client_transport *transport = route->offer->arm.transport;
    *out = (struct connection){.settings = settings,
                               .route = route,
                               .record = route->blank,
                               .first_address = first_address,
                               .socket = -1,
                               .name_matches = ABSENT};
    out->record.transport = transport->name;
    out->record.start_unix_us = wall_clock_us();
    if (transport->dial(out, resume)) {
        converse(transport, out);
        if (transport->read_counters)
            transport->read_counters(out);
    }
    transport->close(out);
}

static bool should_try_next_address(const struct connection *connection)
{
    const struct record *record = &connection->record;
    return connection->next_address && connection->route->offer->arm.transport->is_connectionless &&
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
