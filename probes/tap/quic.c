/* Only Initial packets can be read, so the end of the handshake is told from sizes. The time ends
 * at the client's first Handshake packet that has room for a Finished. That packet could also be a
 * CONNECTION_CLOSE, so success needs a 1-RTT packet too: the client has keys for one only once it
 * has accepted the server's Finished. */
#include "tap/quic.h"

#include "tap/memory.h"
#include "tap/quic_keys.h"
#include "tap/stream.h"

#include <string.h>

/* A packet number, a CRYPTO frame's header, a Finished with SHA-256, and the tag. */
#define LEAST_FINISHED_BYTES (1 + 3 + 4 + 32 + 16)
/* Beside an Initial packet, a longer one may be an ACK that pads its datagram to 1,200 bytes. */
#define MOST_UNPADDED_BYTES 200
#define LEAST_SHORT_PACKET_BYTES 21
/* RFC 9001, section 4.8: these errors are TLS alerts. */
#define FIRST_ALERT_ERROR 0x100
#define LAST_ALERT_ERROR 0x1ff

struct quic_flow {
    struct handshake handshake;
    struct initial_keys keys[SENDERS];
    uint64_t next_numbers[SENDERS]; /* of Initial packets */
    struct stream streams[SENDERS];
    int64_t bytes[SENDERS];
    enum sender sender; /* of the datagram being read */
    int64_t now_ns;

    bool knows_server_id, was_retried, is_cut, client_repeated;
    int64_t client_spoke_ns, server_spoke_ns, server_wait_ns;
    bool has_handshake_packet;
    int64_t finished_ns;
    bool finished_is_sure, client_has_keys, server_went_on;
    bool server_seems_done; /* its last packet is 1-RTT, after a Handshake packet of the client's */
};

static uint8_t plain[QUIC_MOST_PACKET_BYTES];

static struct quic_flow *flow_of(const struct connection *connection)
{
    return (struct quic_flow *)connection->handshake;
}

static bool is_sent_to(const struct connection_id *id, const uint8_t *short_packet, size_t count)
{
    return count >= LEAST_SHORT_PACKET_BYTES && !(short_packet[0] & QUIC_LONG_HEADER) &&
           memcmp(short_packet + 1, id->bytes, id->count) == 0;
}

bool quic_owns(const struct connection *connection, enum sender sender,
               const struct quic_packet *first, const struct packet *datagram)
{
    const struct quic_ids *ids = &connection->ids;
    if (!first)
        return is_sent_to(sender == CLIENT ? &ids->server : &ids->client, datagram->payload,
                          datagram->captured_bytes);
    if (sender == SERVER)
        return is_same_id(&first->destination, &ids->client);
    return is_same_id(&first->source, &ids->client) &&
           (first->type != QUIC_INITIAL || is_same_id(&first->destination, &ids->first) ||
            is_same_id(&first->destination, &ids->keys) ||
            is_same_id(&first->destination, &ids->server));
}

bool quic_begin(struct connection *connection, const struct quic_packet *first)
{
    struct initial_keys keys;
    struct quic_frames frames;
    initial_keys_derive(&keys, first->version, &first->destination, CLIENT);
    if (!initial_open(&keys, first, &(uint64_t){0}, plain, &frames))
        return false;
    struct quic_flow *flow = counted_allocate(sizeof *flow);
    handshake_init(&flow->handshake);
    flow->keys[CLIENT] = keys;
    connection->handshake = &flow->handshake;
    connection->ids = (struct quic_ids){
        .client = first->source, .first = first->destination, .keys = first->destination};
    return true;
}

static void deliver(void *context, const uint8_t *bytes, size_t count)
{
    struct quic_flow *flow = context;
    handshake_read(&flow->handshake, flow->sender, bytes, count);
}

static void on_close(struct quic_flow *flow, uint64_t error)
{
    if (error >= FIRST_ALERT_ERROR && error <= LAST_ALERT_ERROR)
        handshake_alert(&flow->handshake, flow->sender, (int)(error - FIRST_ALERT_ERROR));
    else
        record_fail(&flow->handshake.record, OUTCOME_CLOSED,
                    "the %s closed the connection with QUIC error 0x%x while %s",
                    flow->sender == CLIENT ? "client" : "server", (unsigned)error,
                    handshake_waiting_for(&flow->handshake));
}

static void on_initial(struct connection *connection, const struct quic_packet *packet)
{
    struct quic_flow *flow = flow_of(connection);
    struct initial_keys *keys = &flow->keys[flow->sender];
    struct stream *stream = &flow->streams[flow->sender];
    struct quic_frames frames;
    if (keys->version != packet->version)
        initial_keys_derive(keys, packet->version, &connection->ids.keys, flow->sender);
    if (!initial_open(keys, packet, &flow->next_numbers[flow->sender], plain, &frames))
        return;
    if (flow->sender == SERVER && !flow->knows_server_id) {
        connection->ids.server = packet->source;
        flow->knows_server_id = true;
    }
    for (struct quic_frame frame; quic_next_frame(&frames, &frame);) {
        /* A client that leaves at once sends its CONNECTION_CLOSE at every level. */
        if (frame.is_close && !(flow->finished_is_sure && frame.error < FIRST_ALERT_ERROR))
            on_close(flow, frame.error);
        if (frame.is_close)
            continue;
        if (flow->sender == CLIENT && !flow->handshake.started_ns)
            flow->handshake.started_ns = flow->now_ns;
        if (flow->sender == SERVER && !flow->server_spoke_ns) {
            flow->server_spoke_ns = flow->now_ns;
            flow->server_wait_ns = flow->now_ns - flow->client_spoke_ns;
        }
        flow->client_repeated |= flow->sender == CLIENT && frame.offset < stream->next;
        stream_add(stream, frame.offset, frame.bytes, frame.count, deliver, flow);
    }
}

/* RFC 9000, section 17.2.5.2: a client takes one Retry, and then derives new keys. */
static void on_retry(struct connection *connection, const struct quic_packet *packet)
{
    struct quic_flow *flow = flow_of(connection);
    if (flow->was_retried || flow->knows_server_id)
        return;
    flow->was_retried = true;
    connection->ids.keys = packet->source;
    memset(flow->keys, 0, sizeof flow->keys);
}

static void on_client_handshake(struct quic_flow *flow, const struct quic_packet *packet,
                                bool beside_initial)
{
    size_t bytes = packet->total_bytes - packet->header_bytes;
    flow->has_handshake_packet = true;
    if (bytes < LEAST_FINISHED_BYTES || flow->finished_is_sure)
        return;
    flow->finished_ns = flow->now_ns;
    flow->finished_is_sure = !beside_initial || bytes <= MOST_UNPADDED_BYTES;
    flow->handshake.record.handshake_bytes_received = flow->bytes[CLIENT];
    flow->handshake.record.handshake_bytes_sent = flow->bytes[SERVER];
}

/* The round trip is the longer of two waits: for the ServerHello, and for the answer to it. The
 * other one is the time that the tap's own end took to compute. */
static void time_round_trip(struct connection *connection, const struct quic_packet *packet)
{
    struct quic_flow *flow = flow_of(connection);
    int64_t wait_ns = flow->now_ns - flow->server_spoke_ns;
    if (!flow->server_spoke_ns)
        flow->client_spoke_ns = flow->now_ns;
    else if (flow->handshake.record.rtt_ns == ABSENT && wait_ns >= 0 &&
             (packet->type == QUIC_HANDSHAKE ||
              !is_same_id(&packet->destination, &connection->ids.keys)))
        flow->handshake.record.rtt_ns =
            wait_ns > flow->server_wait_ns ? wait_ns : flow->server_wait_ns;
}

static void on_short_packet(struct quic_flow *flow, bool is_alone)
{
    if (flow->sender == CLIENT)
        flow->client_has_keys = true;
    if (flow->sender == CLIENT || !is_alone)
        return;
    flow->server_went_on |= flow->finished_is_sure;
    flow->server_seems_done = flow->has_handshake_packet;
}

/* Returns false for a Version Negotiation, after which the client starts again. */
static bool read_packets(struct connection *connection, const uint8_t *bytes, size_t count)
{
    struct quic_flow *flow = flow_of(connection);
    struct quic_packet packet;
    struct connection_id destination = {0};
    bool has_initial = false, is_first = true;
    for (; quic_packet_parse(bytes, count, &packet); is_first = false) {
        if (packet.type == QUIC_VERSIONS)
            return flow->sender == CLIENT || flow->knows_server_id;
        if (flow->sender == CLIENT && packet.type != QUIC_EARLY_DATA)
            time_round_trip(connection, &packet);
        flow->server_seems_done &= flow->sender == CLIENT;
        has_initial |= packet.type == QUIC_INITIAL;
        if (packet.type == QUIC_INITIAL)
            on_initial(connection, &packet);
        else if (packet.type == QUIC_RETRY && flow->sender == SERVER)
            on_retry(connection, &packet);
        else if (packet.type == QUIC_HANDSHAKE && flow->sender == CLIENT)
            on_client_handshake(flow, &packet, has_initial);
        destination = packet.destination;
        bytes += packet.total_bytes;
        count -= packet.total_bytes;
        /* Zeros pad a datagram, and offloading may have joined the next one to it. */
        for (; count && bytes[0] == 0; count--)
            bytes++;
    }
    if (is_sent_to(&destination, bytes, count))
        on_short_packet(flow, is_first);
    return true;
}

static bool has_hellos(const struct quic_flow *flow)
{
    return flow->handshake.has_hello && flow->handshake.has_server_hello;
}

static void count_all_bytes(struct quic_flow *flow)
{
    flow->handshake.record.handshake_bytes_received = flow->bytes[CLIENT];
    flow->handshake.record.handshake_bytes_sent = flow->bytes[SERVER];
}

enum ending quic_follow(struct connection *connection, enum sender sender,
                        const struct packet *datagram)
{
    struct quic_flow *flow = flow_of(connection);
    flow->sender = sender;
    flow->now_ns = datagram->unix_ns;
    flow->bytes[sender] += (int64_t)datagram->payload_bytes;
    flow->is_cut |= datagram->captured_bytes < datagram->payload_bytes;
    if (!read_packets(connection, datagram->payload, datagram->captured_bytes))
        return IGNORED;
    if (handshake_has_failed(&flow->handshake)) {
        count_all_bytes(flow);
        /* A client with keys that closes has finished, in a packet that the capture lacks. */
        bool lacks_packets =
            flow->client_has_keys || (flow->has_handshake_packet && !has_hellos(flow));
        return lacks_packets && !flow->handshake.record.alert ? MISSED : CONCLUDED;
    }
    if (has_hellos(flow) && flow->finished_ns && flow->client_has_keys)
        return handshake_succeed(&flow->handshake, flow->finished_ns);
    return UNDER_WAY;
}

enum ending quic_give_up(struct connection *connection)
{
    struct quic_flow *flow = flow_of(connection);
    /* The server's HANDSHAKE_DONE is the other sign of success. */
    if (has_hellos(flow) && flow->server_went_on)
        return handshake_succeed(&flow->handshake, flow->finished_ns);
    /* Only a client that says its hello again shows that no answer reached it either. */
    bool lacks_server = !flow->bytes[SERVER] && !flow->client_repeated;
    if (flow->is_cut || flow->client_has_keys || lacks_server ||
        (flow->server_seems_done && !flow->finished_is_sure) ||
        (!has_hellos(flow) && (flow->has_handshake_packet || flow->handshake.has_server_hello)))
        return MISSED;
    count_all_bytes(flow);
    return UNDER_WAY;
}

void quic_free(struct connection *connection)
{
    struct quic_flow *flow = flow_of(connection);
    stream_free(&flow->streams[CLIENT]);
    stream_free(&flow->streams[SERVER]);
    handshake_free(&flow->handshake);
    counted_free(flow);
}
