#include "probe/connection.h"

#include "program/clock.h"
#include "wire/tcp_info.h"

#include <poll.h>

bool connection_wait_until(const struct connection *connection, short events, int64_t until_ns)
{
    struct pollfd socket = {.fd = connection->socket, .events = events};
    for (int64_t now = monotonic_ns(); now < until_ns; now = monotonic_ns()) {
        struct timespec wait = timespec_of(until_ns - now);
        if (ppoll(&socket, 1, &wait, NULL) > 0)
            return true;
    }
    return false;
}

bool connection_wait(const struct connection *connection, short events)
{
    return connection_wait_until(connection, events, connection->deadline_ns);
}

void connection_read_tcp_info(struct connection *connection)
{
    tcp_info_read(connection->socket, &connection->record);
}

int64_t connection_patience_ns(const struct connection *connection)
{
    return NS_PER_S + 2 * connection->record.handshake_ns;
}
