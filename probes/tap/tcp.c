#include "tap/tcp.h"

#include "program/clock.h"
#include "tap/memory.h"
#include "tap/stream.h"
#include "tap/tls_records.h"

#include <openssl/tls1.h>

/* A bridge, a bond or a mirror port shows one packet twice. TCP never repeats one this soon. */
#define SAME_PACKET_NS NS_PER_MS
#define REMEMBERED_SEGMENTS 16
/* No handshake comes near this. A number beyond it belongs to another connection. */
#define MOST_OFFSET (16 << 20)

struct segment {
    int64_t unix_ns;
    uint32_t sequence, acknowledgment;
    uint32_t bytes;
    uint16_t ip_id;
};

struct direction {
    struct stream stream;
    int64_t sent_end;     /* the end of the last byte that was seen, in order or not */
    int64_t acknowledged; /* how many bytes the other side says that it has */
    int64_t fin_offset;   /* ABSENT until there is a FIN */
    bool is_cut;          /* the capture kept only the start of some packet */
    struct segment recent[REMEMBERED_SEGMENTS];
    size_t segments;
};

struct tcp_flow {
    struct handshake handshake;
    struct tls_records records;
    struct direction directions[SENDERS];
    struct arrival arrival;
};

static struct tcp_flow *flow_of(const struct connection *connection)
{
    return (struct tcp_flow *)connection->handshake;
}

bool tcp_is_reopened(const struct connection *connection, const struct packet *packet)
{
    return packet->sequence + 1 != connection->opening.first_sequence[CLIENT] ||
           (connection->stage == ENDED && packet->unix_ns > connection->stage_began_ns);
}

static void learn_sequence(struct tcp_opening *opening, enum sender sender, uint32_t sequence)
{
    if (!opening->knows_sequence[sender])
        opening->first_sequence[sender] = sequence;
    opening->knows_sequence[sender] = true;
}

static void on_syn(struct tcp_opening *opening, enum sender sender, const struct packet *packet)
{
    learn_sequence(opening, sender, packet->sequence + 1);
    int64_t *latest_ns = sender == CLIENT ? &opening->syn_ns : &opening->syn_ack_ns;
    if (*latest_ns && packet->unix_ns - *latest_ns < SAME_PACKET_NS)
        return;
    if (sender == SERVER) {
        /* With SYN cookies, a second SYN-ACK may begin at another number. */
        opening->first_sequence[SERVER] = packet->sequence + 1;
        learn_sequence(opening, CLIENT, packet->acknowledgment);
        if (!opening->syn_ack_ns)
            opening->server_half_ns = opening->syn_ns ? packet->unix_ns - opening->syn_ns : ABSENT;
        else if (opening->repeated_syn_acks < UINT8_MAX)
            opening->repeated_syn_acks++;
    }
    *latest_ns = packet->unix_ns;
}

static int64_t offset_of(const struct tcp_opening *opening, enum sender sender, uint32_t sequence)
{
    return (int32_t)(sequence - opening->first_sequence[sender]);
}

static void open_flow(struct connection *connection)
{
    struct tcp_flow *flow = counted_allocate(sizeof *flow);
    handshake_init(&flow->handshake);
    flow->handshake.record.retransmits = connection->opening.repeated_syn_acks;
    flow->handshake.record.out_of_order = 0;
    flow->directions[CLIENT].fin_offset = flow->directions[SERVER].fin_offset = ABSENT;
    connection->handshake = &flow->handshake;
}

/* The round trip has two halves, one on each side of the tap. The wait for a SYN or a SYN-ACK
 * that was lost is in neither. */
static void time_round_trip(struct connection *connection, const struct packet *packet)
{
    const struct tcp_opening *opening = &connection->opening;
    if (opening->syn_ack_ns && opening->server_half_ns >= 0 &&
        packet->unix_ns >= opening->syn_ack_ns)
        connection->handshake->record.rtt_ns =
            opening->server_half_ns + packet->unix_ns - opening->syn_ack_ns;
}

/* Returns false for a second sight of the same packet. Counts what the server sends again. */
static bool note_segment(struct tcp_flow *flow, enum sender sender, const struct packet *packet,
                         int64_t offset)
{
    struct direction *direction = &flow->directions[sender];
    struct segment segment = {packet->unix_ns, packet->sequence, packet->acknowledgment,
                              (uint32_t)packet->payload_bytes, packet->ip_id};
    bool seen_before = offset < direction->stream.next;
    for (size_t i = 0; i < direction->segments && i < REMEMBERED_SEGMENTS; i++) {
        const struct segment *earlier = &direction->recent[i];
        if (earlier->sequence == segment.sequence && earlier->bytes == segment.bytes &&
            earlier->acknowledgment == segment.acknowledgment && earlier->ip_id == segment.ip_id &&
            segment.unix_ns - earlier->unix_ns < SAME_PACKET_NS)
            return false;
        seen_before |= segment.sequence - earlier->sequence < earlier->bytes;
    }
    direction->recent[direction->segments++ % REMEMBERED_SEGMENTS] = segment;
    if (!segment.bytes)
        return true;
    flow->handshake.record.retransmits += sender == SERVER && seen_before;
    flow->handshake.record.out_of_order +=
        !seen_before && !direction->is_cut && offset > direction->stream.next;
    if (offset + segment.bytes > direction->sent_end)
        direction->sent_end = offset + segment.bytes;
    direction->is_cut |= packet->captured_bytes < packet->payload_bytes;
    return true;
}

static void deliver(void *context, const uint8_t *bytes, size_t count)
{
    struct tcp_flow *flow = context;
    tls_records_read(&flow->records, &flow->handshake, &flow->arrival, bytes, count);
}

/* Whether a side has received bytes that the capture does not hold. A FIN counts as one. */
static bool lacks_bytes(const struct direction *direction)
{
    return direction->is_cut ||
           direction->acknowledged > direction->stream.next + (direction->fin_offset != ABSENT);
}

/* Whether the capture holds enough for what looks like a failure to be one. */
static bool shows_failure(const struct connection *connection)
{
    const struct tcp_flow *flow = flow_of(connection);
    const struct handshake *handshake = &flow->handshake;
    const struct direction *client = &flow->directions[CLIENT];
    /* An alert in the clear speaks for itself. */
    if (handshake->has_hello && handshake->record.alert)
        return true;
    /* The rest of a TLS 1.3 server's flight says nothing, so it need not be whole. */
    bool needs_server = handshake->version != TLS1_3_VERSION || !handshake->has_server_hello ||
                        flow->records.finished_ns;
    /* What the client sent after the ServerHello, and the tap did not see, may be its Finished. */
    bool has_hole = handshake->has_server_hello && (client->sent_end > client->stream.next ||
                                                    client->fin_offset > client->stream.next);
    return connection->opening.was_seen[CLIENT] && connection->opening.was_seen[SERVER] &&
           !has_hole && !lacks_bytes(client) &&
           !(needs_server && lacks_bytes(&flow->directions[SERVER]));
}

static enum ending conclude(struct connection *connection)
{
    struct tcp_flow *flow = flow_of(connection);
    struct record *record = &flow->handshake.record;
    if (flow->records.is_proxied)
        return PROXIED;
    if (!handshake_has_failed(&flow->handshake))
        return handshake_succeed(&flow->handshake, flow->records.finished_ns);
    if (!shows_failure(connection))
        return MISSED;
    record->handshake_bytes_received = flow->directions[CLIENT].sent_end;
    record->handshake_bytes_sent = flow->directions[SERVER].sent_end;
    return CONCLUDED;
}

enum ending tcp_give_up(struct connection *connection)
{
    struct tcp_flow *flow = flow_of(connection);
    if (tls_records_have_finished(&flow->records, &flow->handshake))
        return conclude(connection);
    if (!shows_failure(connection))
        return MISSED;
    flow->handshake.record.handshake_bytes_received = flow->directions[CLIENT].sent_end;
    flow->handshake.record.handshake_bytes_sent = flow->directions[SERVER].sent_end;
    return UNDER_WAY;
}

static enum ending on_close(struct connection *connection, enum sender sender, bool is_reset)
{
    struct handshake *handshake = connection->handshake;
    enum ending ending = tcp_give_up(connection);
    if (ending != UNDER_WAY)
        return ending;
    record_fail(&handshake->record, is_reset ? OUTCOME_RESET : OUTCOME_CLOSED,
                "the %s %s the connection while %s", sender == CLIENT ? "client" : "server",
                is_reset ? "reset" : "closed", handshake_waiting_for(handshake));
    return CONCLUDED;
}

static enum ending read_segment(struct connection *connection, enum sender sender,
                                const struct packet *packet, int64_t offset)
{
    struct tcp_flow *flow = flow_of(connection);
    struct direction *own = &flow->directions[sender], *other = &flow->directions[!sender];
    if (packet->flags & TCP_ACK) {
        int64_t acknowledged = offset_of(&connection->opening, !sender, packet->acknowledgment);
        if (acknowledged > other->acknowledged && acknowledged < MOST_OFFSET)
            other->acknowledged = acknowledged;
    }
    if (packet->flags & TCP_RST) {
        /* Its number shows how much was sent before it, which may have been the Finished. */
        own->is_cut |= offset > own->stream.next + (own->fin_offset != ABSENT);
        return on_close(connection, sender, true);
    }
    if (packet->flags & TCP_FIN)
        own->fin_offset = offset + (int64_t)packet->payload_bytes;
    flow->arrival = (struct arrival){sender, packet->unix_ns, other->acknowledged};
    if (note_segment(flow, sender, packet, offset))
        stream_add(&own->stream, offset, packet->payload, packet->captured_bytes, deliver, flow);

    if (handshake_has_failed(&flow->handshake) ||
        tls_records_are_settled(&flow->records, &flow->handshake))
        return conclude(connection);
    /* A client may close after its Finished, and a server after it has answered early data. The
     * other side's next record then settles it. */
    bool may_close = sender == CLIENT ? flow->records.finished_ns != 0
                                      : flow->handshake.hello.has_early_data &&
                                            flow->handshake.record.resumed == true;
    if (own->fin_offset != ABSENT && own->stream.next >= own->fin_offset && !may_close)
        return on_close(connection, sender, false);
    return UNDER_WAY;
}

enum ending tcp_follow(struct connection *connection, enum sender sender,
                       const struct packet *packet)
{
    struct tcp_opening *opening = &connection->opening;
    bool is_syn = packet->flags & TCP_SYN;
    opening->was_seen[sender] = true;
    if (is_syn)
        on_syn(opening, sender, packet);
    else if (sender == CLIENT)
        learn_sequence(opening, CLIENT, packet->sequence);
    if (!is_syn && sender == CLIENT && packet->flags & TCP_ACK)
        learn_sequence(opening, SERVER, packet->acknowledgment);
    if (!connection->handshake && packet->flags & TCP_RST)
        return IGNORED;

    int64_t offset = offset_of(opening, sender, packet->sequence + is_syn);
    /* A SYN has data only with TCP Fast Open. */
    if ((is_syn && !packet->payload_bytes) || !opening->knows_sequence[sender] || offset < 0 ||
        offset > MOST_OFFSET)
        return UNDER_WAY;
    if (!connection->handshake)
        open_flow(connection);
    if (sender == CLIENT && !is_syn && opening->syn_ns) {
        if (offset == flow_of(connection)->directions[CLIENT].stream.next)
            time_round_trip(connection, packet);
        opening->syn_ns = 0; /* only the first answer to the SYN-ACK times it */
    }
    return read_segment(connection, sender, packet, offset);
}

void tcp_free(struct connection *connection)
{
    struct tcp_flow *flow = flow_of(connection);
    stream_free(&flow->directions[CLIENT].stream);
    stream_free(&flow->directions[SERVER].stream);
    handshake_free(&flow->handshake);
    counted_free(flow);
}
