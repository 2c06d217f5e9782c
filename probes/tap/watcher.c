#include "tap/watcher.h"

#include "program/clock.h"
#include "tap/memory.h"
#include "tap/quic.h"
#include "tap/tcp.h"
#include "tap/tls_records.h"

#include <netinet/in.h>

/* An ended connection is remembered, so that a late copy of its ClientHello starts no other. This
 * is TCP's longest wait between two copies. */
#define REMEMBERED_NS (120 * NS_PER_S)
#define MOST_QUIC_ON_ONE_PATH 64

void watcher_open(struct watcher *watcher, const struct watcher_options *options)
{
    *watcher = (struct watcher){.options = *options};
    table_open(&watcher->table, options->memory_bytes);
}

static bool is_named_port(const struct watcher *watcher, uint16_t port)
{
    for (size_t i = 0; i < watcher->options.port_count; i++)
        if (watcher->options.ports[i] == port)
            return true;
    return false;
}

static bool may_be_server(const struct watcher *watcher, const struct socket_name *socket)
{
    return !watcher->options.port_count || is_named_port(watcher, socket->port);
}

/* On a port that nobody named, only a ClientHello shows that a connection was meant to be TLS. */
static bool is_tls(const struct watcher *watcher, const struct connection *connection)
{
    const struct handshake *handshake = connection->handshake;
    const struct partial_message *partial = &handshake->partial[CLIENT];
    return watcher->options.port_count || connection->sockets[SERVER].port == HTTPS_PORT ||
           connection->protocol == IPPROTO_UDP || handshake->has_hello || partial->count;
}

static void end(struct watcher *watcher, struct connection *connection, enum ending ending)
{
    if (connection->handshake) {
        if (!is_tls(watcher, connection) && ending != PROXIED)
            ending = IGNORED;
        if (ending == CONCLUDED)
            watcher->options.concluded(watcher->options.context, connection);
        watcher->omissions.missed += ending == MISSED;
        watcher->omissions.proxied += ending == PROXIED;
        (connection->protocol == IPPROTO_TCP ? tcp_free : quic_free)(connection);
        connection->handshake = NULL;
    }
    table_move(&watcher->table, connection, ENDED, watcher->now_ns);
}

static enum ending give_up(struct connection *connection)
{
    if (!connection->handshake)
        return IGNORED;
    return (connection->protocol == IPPROTO_TCP ? tcp_give_up : quic_give_up)(connection);
}

/* Forgets a connection. One that was still under way adds to `count`. */
static void remove_connection(struct watcher *watcher, struct connection *connection,
                              int64_t *count)
{
    enum ending ending = give_up(connection);
    if (ending == UNDER_WAY) {
        *count += is_tls(watcher, connection);
        ending = IGNORED;
    }
    end(watcher, connection, ending);
    table_remove(&watcher->table, connection);
}

static void time_out(struct watcher *watcher, struct connection *connection)
{
    enum ending ending = give_up(connection);
    /* Silence proves nothing while the capture itself was losing packets. */
    if (ending == UNDER_WAY && watcher->lost_packets_ns >= connection->first_seen_ns)
        ending = MISSED;
    if (ending == UNDER_WAY) {
        record_fail(&connection->handshake->record, OUTCOME_TIMEOUT, "timed out while %s",
                    handshake_waiting_for(connection->handshake));
        ending = CONCLUDED;
    }
    end(watcher, connection, ending);
}

static struct connection *overdue(const struct watcher *watcher, enum stage stage, int64_t limit_ns)
{
    struct connection *oldest = table_oldest(&watcher->table, stage);
    return oldest && watcher->now_ns - oldest->stage_began_ns > limit_ns ? oldest : NULL;
}

void watcher_advance(struct watcher *watcher, int64_t unix_ns)
{
    watcher->now_ns = unix_ns;
    struct connection *connection;
    while ((connection = overdue(watcher, SHAKING_HANDS, watcher->options.timeout_ns)))
        time_out(watcher, connection);
    while ((connection = overdue(watcher, HALF_OPEN, watcher->options.timeout_ns)))
        table_remove(&watcher->table, connection);
    while ((connection = overdue(watcher, ENDED, REMEMBERED_NS)))
        table_remove(&watcher->table, connection);
}

static void make_room(struct watcher *watcher)
{
    for (int stage = 0; stage < STAGES && counted_bytes() > watcher->options.memory_bytes;) {
        struct connection *oldest = table_oldest(&watcher->table, (enum stage)stage);
        if (oldest)
            remove_connection(watcher, oldest, &watcher->omissions.crowded_out);
        else
            stage++;
    }
}

static void settle(struct watcher *watcher, struct connection *connection, enum ending ending)
{
    if (ending != UNDER_WAY)
        end(watcher, connection, ending);
    else if (connection->handshake && connection->stage == HALF_OPEN)
        table_move(&watcher->table, connection, SHAKING_HANDS, watcher->now_ns);
}

static void read_tcp(struct watcher *watcher, const struct packet *packet)
{
    struct connection *connection = table_find(&watcher->table, packet, NULL);
    int opening_flags = packet->flags & (TCP_SYN | TCP_ACK | TCP_RST);
    if (connection && opening_flags == TCP_SYN && tcp_is_reopened(connection, packet)) {
        remove_connection(watcher, connection, &watcher->omissions.missed);
        connection = NULL;
    }
    if (!connection) {
        /* Where the capture began too late for the SYN, the ClientHello starts a connection. */
        bool from_client = opening_flags == TCP_SYN ||
                           starts_client_hello(packet->payload, packet->captured_bytes);
        if (from_client && may_be_server(watcher, &packet->destination))
            connection = table_add(&watcher->table, packet, CLIENT);
        else if (opening_flags == (TCP_SYN | TCP_ACK) && may_be_server(watcher, &packet->source))
            connection = table_add(&watcher->table, packet, SERVER);
    }
    if (!connection || connection->stage == ENDED)
        return;
    watcher->omissions.cut_packets += packet->captured_bytes < packet->payload_bytes;
    settle(watcher, connection, tcp_follow(connection, sender_of(connection, packet), packet));
}

static struct connection *find_quic(struct watcher *watcher, const struct packet *datagram,
                                    const struct quic_packet *first)
{
    struct connection *newest = table_find(&watcher->table, datagram, NULL), *oldest = NULL;
    size_t count = 0;
    for (struct connection *each = newest; each;
         each = table_find(&watcher->table, datagram, each)) {
        if (quic_owns(each, sender_of(each, datagram), first, datagram))
            return each;
        oldest = each;
        count++;
    }
    if (first && count >= MOST_QUIC_ON_ONE_PATH)
        remove_connection(watcher, oldest, &watcher->omissions.crowded_out);
    /* A peer may change to another connection id as soon as it has 1-RTT keys. */
    return first ? NULL : newest;
}

static void read_udp(struct watcher *watcher, const struct packet *datagram)
{
    struct quic_packet packet;
    bool is_long = quic_packet_parse(datagram->payload, datagram->captured_bytes, &packet);
    bool is_cut = datagram->captured_bytes < datagram->payload_bytes;
    struct connection *connection = find_quic(watcher, datagram, is_long ? &packet : NULL);
    if (!connection && is_long && packet.type == QUIC_INITIAL &&
        may_be_server(watcher, &datagram->destination)) {
        connection = table_add(&watcher->table, datagram, CLIENT);
        if (!quic_begin(connection, &packet)) {
            /* It may be a later Initial packet, sent to an id that came in a 1-RTT packet. */
            table_remove(&watcher->table, connection);
            connection = table_find(&watcher->table, datagram, NULL);
        }
    }
    watcher->omissions.cut_packets += is_cut && (!connection || connection->stage != ENDED);
    if (connection && connection->stage != ENDED)
        settle(watcher, connection,
               quic_follow(connection, sender_of(connection, datagram), datagram));
}

void watcher_read(struct watcher *watcher, const struct frame *frame)
{
    struct packet packet;
    watcher_advance(watcher, frame->unix_ns);
    if (!packet_decode(frame, &packet) ||
        !(may_be_server(watcher, &packet.source) || may_be_server(watcher, &packet.destination)))
        return;
    (packet.protocol == IPPROTO_TCP ? read_tcp : read_udp)(watcher, &packet);
    make_room(watcher);
}

void watcher_close(struct watcher *watcher)
{
    for (int stage = STAGES - 1; stage >= 0; stage--)
        for (struct connection *each; (each = table_oldest(&watcher->table, (enum stage)stage));)
            remove_connection(watcher, each, &watcher->omissions.unfinished);
    table_close(&watcher->table);
}
