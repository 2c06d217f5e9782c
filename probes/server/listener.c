#include "server/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MOST_TRIES 8
/* All of a port's clients share it. The kernel may grant less. */
#define UDP_BUFFER_BYTES (4 << 20)

static struct addrinfo *look_up(const char *text)
{
    struct endpoint endpoint;
    if (!endpoint_parse(text, 0, &endpoint))
        die_usage("--listen \"%s\" must be " ENDPOINT_FORMS, text);
    char port[8];
    snprintf(port, sizeof port, "%u", endpoint.port);
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    if (getaddrinfo(endpoint.host, port, &hints, &found) == 0)
        return found;
    hints.ai_family = AF_INET6;
    int error = getaddrinfo(endpoint.host, port, &hints, &found);
    if (error)
        die_usage("--listen %s: %s; give one of this machine's addresses", text,
                  gai_strerror(error));
    return found;
}

static void turn_on(int socket, int level, int option)
{
    int on = 1;
    setsockopt(socket, level, option, &on, sizeof on);
}

/* Returns the socket, or -1 with errno set. */
static int bind_socket(int type, const struct sockaddr *address, socklen_t bytes)
{
    int bound = socket(address->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bound < 0)
        return -1;
    bool ipv6 = address->sa_family == AF_INET6;
    if (ipv6)
        turn_on(bound, IPPROTO_IPV6, IPV6_V6ONLY);
    if (type == SOCK_STREAM) {
        turn_on(bound, SOL_SOCKET, SO_REUSEADDR);
        /* Accepted sockets inherit this. Nagle's algorithm would add 40 ms to some flights. */
        turn_on(bound, IPPROTO_TCP, TCP_NODELAY);
    } else {
        /* On a wildcard address, an answer must leave from the address that was asked. */
        turn_on(bound, ipv6 ? IPPROTO_IPV6 : IPPROTO_IP, ipv6 ? IPV6_RECVPKTINFO : IP_PKTINFO);
        setsockopt(bound, SOL_SOCKET, SO_RCVBUF, &(int){UDP_BUFFER_BYTES}, sizeof(int));
    }
    if (bind(bound, address, bytes) == 0 && (type != SOCK_STREAM || listen(bound, SOMAXCONN) == 0))
        return bound;
    int error = errno;
    close(bound);
    errno = error;
    return -1;
}

static bool bind_both(struct listener *listener, const struct addrinfo *entry, bool quic,
                      union address *bound)
{
    socklen_t bytes = sizeof *bound;
    listener->socket = bind_socket(SOCK_STREAM, entry->ai_addr, entry->ai_addrlen);
    if (listener->socket < 0 || getsockname(listener->socket, &bound->any, &bytes) != 0)
        return false;
    listener->udp_socket = quic ? bind_socket(SOCK_DGRAM, &bound->any, bytes) : -1;
    if (!quic || listener->udp_socket >= 0)
        return true;
    int error = errno;
    close(listener->socket);
    errno = error;
    return false;
}

bool listener_open(struct listener *listener, const char *text, bool quic)
{
    struct addrinfo *entry = look_up(text);
    union address bound = {0};
    bool is_bound = false;
    /* With port 0, the port that is free in TCP may be taken in UDP. */
    for (int tries = 0; tries < MOST_TRIES && !is_bound; tries++)
        is_bound = bind_both(listener, entry, quic, &bound);
    int error = errno;
    freeaddrinfo(entry);
    if (!is_bound)
        return fail("cannot listen on %s: %s; choose another address with --listen", text,
                    strerror(error));

    char host[INET6_ADDRSTRLEN];
    address_text(&bound, host);
    snprintf(listener->name, sizeof listener->name,
             address_ip_version(&bound) == 6 ? "[%s]:%u" : "%s:%u", host, address_port(&bound));
    return true;
}
