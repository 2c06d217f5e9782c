#include "server/event_loop.h"

#include "program/clock.h"
#include "program/stop.h"
#include "server/quic.h"
#include "server/s2n.h"
#include "server/tcp.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define EVENTS_AT_ONCE 64
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
/* After a stop is requested, how long handshakes in flight have to finish. */
#define GRACE_NS (500 * NS_PER_MS)

struct loop {
    const struct server *server;
    int epoll;
    /* Every deadline is the same time ahead when it is set, so appending keeps these in order. */
    TAILQ_HEAD(, visit) visits;
    struct quic_port *ports; /* those that this thread serves */
    size_t port_count;
    int64_t accept_again_ns; /* 0 unless accepting is paused */
    bool warned, has_failed;
};

MUST_USE static bool try_to_watch(const struct loop *loop, int change, int descriptor,
                                  uint32_t events, void *owner)
{
    struct epoll_event event = {.events = events, .data.ptr = owner};
    return epoll_ctl(loop->epoll, change, descriptor, &event) == 0;
}

/* For the few descriptors without which there is no server. Failing asks every thread to stop. */
static void watch(struct loop *loop, int descriptor, uint32_t events, void *owner)
{
    if (loop->has_failed || try_to_watch(loop, EPOLL_CTL_ADD, descriptor, events, owner))
        return;
    warn("cannot watch a socket: %s", strerror(errno));
    loop->has_failed = true;
    request_stop();
}

static void watch_listeners(struct loop *loop)
{
    for (size_t i = 0; i < loop->server->listener_count; i++) {
        struct listener *listener = &loop->server->listeners[i];
        watch(loop, listener->socket, EPOLLIN | EPOLLEXCLUSIVE, listener);
    }
}

/* Removing fails only for a descriptor that is not watched. */
static void ignore_listeners(const struct loop *loop)
{
    for (size_t i = 0; i < loop->server->listener_count; i++)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, loop->server->listeners[i].socket, NULL);
}

static const struct listener *as_listener(const struct loop *loop, const void *owner)
{
    for (size_t i = 0; i < loop->server->listener_count; i++)
        if (owner == &loop->server->listeners[i])
            return owner;
    return NULL;
}

/* A port's visits are not shared, so the threads take the ports in turn. */
static void watch_ports(struct loop *loop)
{
    static atomic_size_t threads_started;
    const struct server *server = loop->server;
    loop->ports = allocate(server->listener_count * sizeof *loop->ports);
    for (size_t i = threads_started++; server->settings->quic && i < server->listener_count;
         i += (size_t)server->settings->threads) {
        struct quic_port *port = &loop->ports[loop->port_count++];
        *port = (struct quic_port){.server = server, .listener = &server->listeners[i]};
        watch(loop, port->listener->udp_socket, EPOLLIN, port);
    }
}

static bool is_port(const struct loop *loop, const void *owner)
{
    for (size_t i = 0; i < loop->port_count; i++)
        if (owner == &loop->ports[i])
            return true;
    return false;
}

static void begin_visit(struct loop *loop, struct visit *visit)
{
    TAILQ_INSERT_TAIL(&loop->visits, visit, by_deadline);
    if (try_to_watch(loop, EPOLL_CTL_ADD, visit->descriptor, EPOLLIN, visit))
        return;
    if (!loop->warned)
        warn("cannot watch a connection: %s; it will time out", strerror(errno));
    loop->warned = true;
    record_fail(&visit->record, OUTCOME_LOCAL, "the server had no room to watch the connection");
}

static void end_visit(struct loop *loop, struct visit *visit, enum ending ending)
{
    TAILQ_REMOVE(&loop->visits, visit, by_deadline);
    visit_close(visit, ending);
}

/* A listener with a queue stays readable, so without a pause the loop would spin. */
static void pause_accepting(struct loop *loop, int error)
{
    if (!loop->warned)
        warn("cannot accept a connection: %s; new clients wait. Raise `ulimit -n`",
             strerror(error));
    loop->warned = true;
    ignore_listeners(loop);
    loop->accept_again_ns = monotonic_ns() + ACCEPT_PAUSE_NS;
}

static void accept_visit(struct loop *loop, const struct listener *listener)
{
    union address client = {0};
    socklen_t bytes = sizeof client;
    int socket = accept4(listener->socket, &client.any, &bytes, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            pause_accepting(loop, errno);
        return;
    }
    struct visit *visit = (loop->server->s2n_config ? s2n_visit_open : tcp_visit_open)(
        loop->server, listener, socket, &client);
    if (visit)
        begin_visit(loop, visit);
}

static void serve(struct loop *loop, struct visit *visit)
{
    int64_t deadline_ns = visit->deadline_ns;
    enum need need = visit_advance(visit);
    if (need == NEED_CLOSING) {
        end_visit(loop, visit, ENDED_BY_ITSELF);
        return;
    }
    uint32_t events = need == NEED_INPUT ? EPOLLIN : EPOLLOUT;
    if (need != visit->need &&
        !try_to_watch(loop, EPOLL_CTL_MOD, visit->descriptor, events, visit)) {
        end_visit(loop, visit, ENDED_BY_SHUTDOWN);
        return;
    }
    visit->need = need;
    if (visit->deadline_ns != deadline_ns) {
        TAILQ_REMOVE(&loop->visits, visit, by_deadline);
        TAILQ_INSERT_TAIL(&loop->visits, visit, by_deadline);
    }
}

/* A visit gets all its waiting datagrams before it advances. Otherwise OpenSSL would acknowledge
 * half a ClientHello with a whole padded datagram. */
static void serve_port(struct loop *loop, struct quic_port *port)
{
    struct visit *visit, *waiting = NULL;
    bool is_new;
    for (int count = 0; count < EVENTS_AT_ONCE && quic_receive(port, &visit, &is_new); count++) {
        if (!visit)
            continue;
        if (is_new)
            begin_visit(loop, visit);
        if (waiting && waiting != visit)
            serve(loop, waiting);
        waiting = visit;
    }
    if (waiting)
        serve(loop, waiting);
}

/* Handles the events that come before `until_ns` or the first deadline, then the deadlines. */
static void run_once(struct loop *loop, int64_t until_ns)
{
    struct visit *first = TAILQ_FIRST(&loop->visits);
    if (first && first->deadline_ns < until_ns)
        until_ns = first->deadline_ns;
    int64_t wait_ms = (until_ns - monotonic_ns() + NS_PER_MS - 1) / NS_PER_MS;
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, wait_ms > 0 ? (int)wait_ms : 0);
    for (int i = 0; i < count; i++) {
        void *owner = events[i].data.ptr;
        if (as_listener(loop, owner))
            accept_visit(loop, owner);
        else if (owner && !is_port(loop, owner))
            serve(loop, owner);
    }
    /* Last, since a datagram may end a visit that has an event of its own in this list. */
    for (int i = 0; i < count; i++)
        if (is_port(loop, events[i].data.ptr))
            serve_port(loop, events[i].data.ptr);
    int64_t now = monotonic_ns();
    while (!TAILQ_EMPTY(&loop->visits) && TAILQ_FIRST(&loop->visits)->deadline_ns <= now)
        end_visit(loop, TAILQ_FIRST(&loop->visits), ENDED_BY_DEADLINE);
}

static void wind_down(struct loop *loop)
{
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, stop_descriptor(), NULL);
    ignore_listeners(loop);
    for (size_t i = 0; i < loop->port_count; i++)
        loop->ports[i].closed = true;
    int64_t end_ns = monotonic_ns() + GRACE_NS;
    while (!TAILQ_EMPTY(&loop->visits) && monotonic_ns() < end_ns)
        run_once(loop, end_ns);
    for (struct visit *visit; (visit = TAILQ_FIRST(&loop->visits));)
        end_visit(loop, visit, ENDED_BY_SHUTDOWN);
}

bool run_event_loop(void *server)
{
    struct loop loop = {.server = server, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    if (loop.epoll < 0) {
        warn("cannot make an epoll instance: %s", strerror(errno));
        request_stop();
        return false;
    }
    TAILQ_INIT(&loop.visits);
    watch(&loop, stop_descriptor(), EPOLLIN, NULL);
    watch_listeners(&loop);
    watch_ports(&loop);
    while (!stop_requested()) {
        run_once(&loop,
                 loop.accept_again_ns ? loop.accept_again_ns : monotonic_ns() + 60 * NS_PER_S);
        if (loop.accept_again_ns && monotonic_ns() >= loop.accept_again_ns) {
            loop.accept_again_ns = 0;
            watch_listeners(&loop);
        }
    }
    wind_down(&loop);
    free(loop.ports);
    close(loop.epoll);
    return !loop.has_failed;
}
