#include "probe/dial.h"

#include "program/clock.h"
#include "wire/failure.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static struct addrinfo *look_up(struct connection *connection)
{
    const struct route *route = connection->route;
    struct addrinfo hints = {.ai_family = route->family, .ai_socktype = SOCK_STREAM}, *found;
    int64_t start_ns = monotonic_ns();
    int error = getaddrinfo(route->endpoint.host, NULL, &hints, &found);
    int64_t end_ns = monotonic_ns();
    if (error) {
        bool ours = error == EAI_MEMORY || error == EAI_SYSTEM;
        record_fail(&connection->record, ours ? OUTCOME_LOCAL : OUTCOME_DNS,
                    "cannot look up %s: %s", route->endpoint.host,
                    strchr(route->endpoint.host, '%') ? "this machine has no such interface"
                                                      : gai_strerror(error));
        return NULL;
    }
    if (!ip_version_of_text(route->endpoint.host))
        connection->record.dns_ns = end_ns - start_ns;
    return found;
}

/* Returns 0, or the errno. */
static int connect_socket(struct connection *connection, const union address *address,
                          socklen_t bytes)
{
    /* Or Nagle's algorithm meets delayed ACKs, and adds 40 ms to flights of certain sizes. */
    int on = 1;
    setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    connection->record.start_unix_us = wall_clock_us();
    connection->start_ns = monotonic_ns();
    if (connect(connection->socket, &address->any, bytes) != 0 && errno != EINPROGRESS)
        return errno;
    if (!connection_wait(connection, POLLOUT))
        return ETIMEDOUT;
    int error = 0;
    socklen_t error_bytes = sizeof error;
    getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &error, &error_bytes);
    return error;
}

static void note_address(struct connection *connection, const union address *address)
{
    address_text(address, connection->address);
    connection->record.target_address = connection->address;
    connection->record.ip_version = address_ip_version(address);
}

static union address address_of(const struct addrinfo *entry, uint16_t port)
{
    union address address = {0};
    memcpy(&address, entry->ai_addr, entry->ai_addrlen);
    *(entry->ai_family == AF_INET6 ? &address.v6.sin6_port : &address.v4.sin_port) = htons(port);
    return address;
}

static int try_address(struct connection *connection, const struct addrinfo *entry, int type)
{
    union address address = address_of(entry, connection->route->endpoint.port);
    note_address(connection, &address);
    connection->socket = socket(entry->ai_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection->socket < 0)
        return errno;
    int error = connect_socket(connection, &address, entry->ai_addrlen);
    if (error) {
        close(connection->socket);
        connection->socket = -1;
    }
    return error;
}

/* How much an error says about the target. That this machine lacks IPv6 says the least, and must
 * not hide that the target refused over IPv4. */
static int relevance(int error)
{
    enum outcome outcome = outcome_of_errno(error);
    return outcome == OUTCOME_LOCAL ? 0 : outcome == OUTCOME_UNREACHABLE ? 1 : 2;
}

/* As any client would, goes on to the next address if one fails at once. */
static int try_addresses(struct connection *connection, const struct addrinfo *first, int type)
{
    const struct addrinfo *telling = first;
    int telling_error = 0;
    size_t place = 0;
    for (const struct addrinfo *entry = first; entry && telling_error != ETIMEDOUT;
         entry = entry->ai_next) {
        if (place++ < connection->first_address && entry->ai_next)
            continue;
        int error = try_address(connection, entry, type);
        if (!error) {
            connection->next_address = entry->ai_next ? place : 0;
            return 0;
        }
        if (!telling_error || relevance(error) >= relevance(telling_error)) {
            telling = entry;
            telling_error = error;
        }
    }
    union address address = address_of(telling, 0);
    note_address(connection, &address);
    return telling_error;
}

bool dial(struct connection *connection, int type)
{
    struct addrinfo *addresses = look_up(connection);
    if (!addresses)
        return false;
    connection->deadline_ns = monotonic_ns() + connection->settings->timeout_ns;
    int error = try_addresses(connection, addresses, type);
    freeaddrinfo(addresses);
    if (error)
        return fail_with_errno(&connection->record, error, "connecting");
    if (type == SOCK_STREAM)
        connection->record.connect_ns = monotonic_ns() - connection->start_ns;
    return true;
}
