#include "link/relay.h"

#include "link/process.h"
#include "program/clock.h"
#include "program/stop.h"
#include "wire/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_FLOWS 8192
#define MOST_SEGMENT_BYTES 9000
#define ETHERNET_BYTES 14
#define TCP_BYTES 32 /* with timestamps */
#define STALL_S 5

/* One connection. A direction reads its own socket, and writes to the other direction's. */
struct flow {
    int sockets[DIRECTIONS];
    bool reading[DIRECTIONS];
    int directions_open; /* 0 for a free slot: only then is none of its segments on the way */
};

struct relay {
    struct shaper *shapers;
    union address server;
    socklen_t address_bytes;
    size_t header_bytes, segment_bytes;
    int listener;
    size_t slots; /* those from here on have never been used */
    struct flow flows[MOST_FLOWS];
    struct pollfd watched[2 + DIRECTIONS * MOST_FLOWS];
};

static void find_server(struct relay *relay, const char *text)
{
    struct endpoint endpoint;
    union address *server = &relay->server;
    bool parsed = endpoint_parse(text, 1, &endpoint);
    if (parsed && strcmp(endpoint.host, "127.0.0.1") == 0) {
        server->v4 = (struct sockaddr_in){.sin_family = AF_INET,
                                          .sin_port = htons(endpoint.port),
                                          .sin_addr = {htonl(INADDR_LOOPBACK)}};
        relay->address_bytes = sizeof server->v4;
        relay->header_bytes = 20 + TCP_BYTES;
    } else if (parsed && strcmp(endpoint.host, "::1") == 0) {
        server->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                           .sin6_port = htons(endpoint.port),
                                           .sin6_addr = in6addr_loopback};
        relay->address_bytes = sizeof server->v6;
        relay->header_bytes = 40 + TCP_BYTES;
    } else {
        die_usage("--relay \"%s\" must be 127.0.0.1:PORT or [::1]:PORT", text);
    }
}

MUST_USE static bool listen_and_announce(struct relay *relay)
{
    union address own = relay->server;
    bool is_ipv6 = own.any.sa_family == AF_INET6;
    *(is_ipv6 ? &own.v6.sin6_port : &own.v4.sin_port) = 0;
    socklen_t bytes = relay->address_bytes;
    relay->listener = socket(own.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (relay->listener < 0 || bind(relay->listener, &own.any, bytes) != 0 ||
        listen(relay->listener, SOMAXCONN) != 0 ||
        getsockname(relay->listener, &own.any, &bytes) != 0)
        return fail("cannot listen on loopback: %s", strerror(errno));
    printf("{\"kind\":\"relay\",\"address\":\"%s:%u\"}\n", is_ipv6 ? "[::1]" : "127.0.0.1",
           address_port(&own));
    fflush(stdout);
    return true;
}

/* Writes block, which loopback makes brief. A peer that stops reading is cut off. */
static void configure(int socket)
{
    int on = 1;
    struct timeval stall = {.tv_sec = STALL_S};
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);
}

MUST_USE static bool accept_flow(struct relay *relay)
{
    int client = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return true;
    size_t slot = 0;
    while (slot < relay->slots && relay->flows[slot].directions_open)
        slot++;
    int server = socket(relay->server.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || slot == MOST_FLOWS) {
        close(client);
        if (server >= 0)
            close(server);
        return fail("too many connections at once; raise the limit of open files, or make fewer");
    }
    configure(client);
    configure(server);
    if (connect(server, &relay->server.any, relay->address_bytes) != 0) {
        close(client);
        close(server);
        return true;
    }
    relay->slots += slot == relay->slots;
    relay->flows[slot] = (struct flow){.sockets = {[UPLINK] = client, [DOWNLINK] = server},
                                       .reading = {true, true},
                                       .directions_open = DIRECTIONS};
    return true;
}

/* The end of a stream travels as an empty segment. */
static void read_segments(struct relay *relay, size_t slot, int way)
{
    struct flow *flow = &relay->flows[slot];
    struct shaper *shaper = &relay->shapers[way];
    int64_t now_ns = monotonic_ns();
    while (flow->reading[way] && shaper_room_ns(shaper) <= now_ns) {
        unsigned char bytes[MOST_SEGMENT_BYTES];
        ssize_t count = recv(flow->sockets[way], bytes, relay->segment_bytes, MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN)
            return;
        flow->reading[way] = count > 0;
        size_t length = count > 0 ? (size_t)count : 0;
        shaper_offer(shaper, bytes, length, ETHERNET_BYTES + relay->header_bytes, now_ns)->flow =
            slot;
    }
}

static void write_segment(struct flow *flow, int way, const struct packet *segment)
{
    int outlet = flow->sockets[!way];
    if (segment->length) {
        if (send(outlet, segment->bytes, segment->length, MSG_NOSIGNAL) != (ssize_t)segment->length)
            shutdown(outlet, SHUT_RDWR);
        return;
    }
    shutdown(outlet, SHUT_WR);
    if (--flow->directions_open == 0) {
        close(flow->sockets[UPLINK]);
        close(flow->sockets[DOWNLINK]);
    }
}

static struct pollfd *watch_of(struct relay *relay, size_t slot, int way)
{
    return &relay->watched[2 + DIRECTIONS * slot + (size_t)way];
}

/* A full queue holds the sender back, since a stream can lose nothing. */
MUST_USE static bool wait_for_work(struct relay *relay)
{
    int64_t wake_ns = NEVER;
    for (int way = 0; way < DIRECTIONS; way++) {
        int64_t room_ns = shaper_room_ns(&relay->shapers[way]);
        int64_t due_ns = shaper_due_ns(&relay->shapers[way]);
        bool has_room = room_ns <= monotonic_ns();
        wake_ns = due_ns < wake_ns ? due_ns : wake_ns;
        wake_ns = !has_room && room_ns < wake_ns ? room_ns : wake_ns;
        for (size_t slot = 0; slot < relay->slots; slot++) {
            const struct flow *flow = &relay->flows[slot];
            *watch_of(relay, slot, way) = (struct pollfd){
                .fd = has_room && flow->reading[way] ? flow->sockets[way] : -1, .events = POLLIN};
        }
    }
    return wait_for_events(relay->watched, 2 + DIRECTIONS * relay->slots, wake_ns);
}

static void carry(struct relay *relay, int way)
{
    struct packet *segment;
    while ((segment = shaper_take(&relay->shapers[way], monotonic_ns()))) {
        write_segment(&relay->flows[segment->flow], way, segment);
        free(segment);
    }
    for (size_t slot = 0; slot < relay->slots; slot++)
        if (watch_of(relay, slot, way)->revents)
            read_segments(relay, slot, way);
}

bool relay_connections(const struct link_settings *settings, struct shaper shapers[DIRECTIONS])
{
    if (!end_with_parent(settings))
        return false;
    allow_many_sockets();
    struct relay *relay = allocate(sizeof *relay);
    relay->shapers = shapers;
    find_server(relay, settings->relay);
    relay->segment_bytes = (size_t)settings->mtu - relay->header_bytes;
    bool works = listen_and_announce(relay);
    relay->watched[0] = (struct pollfd){.fd = relay->listener, .events = POLLIN};
    relay->watched[1] = (struct pollfd){.fd = stop_descriptor(), .events = POLLIN};
    set_punctual(true);
    while (works && !stop_requested()) {
        works = wait_for_work(relay);
        carry(relay, UPLINK);
        carry(relay, DOWNLINK);
        if (works && relay->watched[0].revents)
            works = accept_flow(relay);
    }
    free(relay);
    return works;
}
