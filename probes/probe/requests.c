#include "probe/requests.h"

#include "program/clock.h"
#include "wire/failure.h"
#include "wire/http.h"

#include <errno.h>
#include <inttypes.h>

static bool read_reply(const struct client_transport *transport, struct connection *connection,
                       struct http_message *reply)
{
    struct record *record = &connection->record;
    while (reply->state < HTTP_COMPLETE) {
        char bytes[SSL3_RT_MAX_PLAIN_LENGTH];
        bool may_end = reply->state == HTTP_BODY_UNTIL_CLOSE;
        int count = transport->receive(connection, bytes, sizeof bytes, may_end);
        if (count <= 0)
            return count == 0;
        trace_note_acceptance(&connection->trace);
        int64_t now = monotonic_ns();
        if (record->ttfb_ns == ABSENT)
            record->ttfb_ns = now - connection->start_ns;
        /* A reply that never pauses would otherwise never meet the deadline. */
        if (now > connection->deadline_ns)
            return fail_with_errno(record, ETIMEDOUT, "reading a reply");
        http_feed(reply, bytes, (size_t)count);
    }
    return reply->state == HTTP_COMPLETE || record_fail(record, OUTCOME_HTTP, "%s", reply->problem);
}

static bool exchange(const struct client_transport *transport, struct connection *connection)
{
    struct record *record = &connection->record;
    struct http_message reply = {0};
    const struct route *route = connection->route;
    bool complete = transport->send(connection, route->request, route->request_bytes) &&
                    read_reply(transport, connection, &reply);
    record->body_bytes += reply.body_bytes;
    if (!complete)
        return false;
    if (reply.status >= 400)
        return record_fail(record, OUTCOME_HTTP, "HTTP status %d", reply.status);
    if (++record->requests < connection->settings->requests && reply.closes)
        return record_fail(record, OUTCOME_HTTP,
                           "the server ended the connection after %" PRId64 " of %" PRId64
                           " requests",
                           record->requests, connection->settings->requests);
    return true;
}

void run_requests(const struct client_transport *transport, struct connection *connection)
{
    struct record *record = &connection->record;
    record->requests = record->body_bytes = 0;
    while (record->requests < connection->settings->requests)
        if (!exchange(transport, connection))
            return;
    record->ttlb_ns = monotonic_ns() - connection->start_ns;
}
