#include "tap/packet.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

#define ETHERTYPE_PROVIDER_VLAN 0x88a8
#define ETHERTYPE_OLD_PROVIDER_VLAN 0x9100

/* The rest of a frame. The capture may have kept fewer bytes than the wire had. */
struct rest {
    const uint8_t *at;
    size_t captured, wire;
};

/* Steps over a header and returns it, or NULL if the capture does not hold all of it. */
static const uint8_t *take(struct rest *rest, size_t bytes)
{
    if (bytes > rest->captured)
        return NULL;
    const uint8_t *header = rest->at;
    rest->at += bytes;
    rest->captured -= bytes;
    rest->wire -= bytes;
    return header;
}

/* Leaves out the frame's padding. A length of 0 marks a segment that the network card will cut. */
static void limit(struct rest *rest, size_t bytes)
{
    if (bytes == 0)
        return;
    rest->wire = bytes;
    if (rest->captured > bytes)
        rest->captured = bytes;
}

static bool skip_typed_header(struct rest *rest, size_t bytes, size_t type_at)
{
    const uint8_t *header = take(rest, bytes);
    while (header) {
        uint32_t type = big_endian(header + type_at, 2);
        if (type != ETHERTYPE_VLAN && type != ETHERTYPE_PROVIDER_VLAN &&
            type != ETHERTYPE_OLD_PROVIDER_VLAN)
            return type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
        header = take(rest, 4);
        type_at = 2;
    }
    return false;
}

static bool skip_framing(struct rest *rest, enum framing framing)
{
    switch (framing) {
    case FRAMING_ETHERNET:
        return skip_typed_header(rest, 14, 12);
    case FRAMING_COOKED:
        return skip_typed_header(rest, 16, 14);
    case FRAMING_COOKED_2:
        return skip_typed_header(rest, 20, 0);
    case FRAMING_LOOPBACK:
        return take(rest, 4);
    default:
        return true;
    }
}

/* RFC 791, section 3.1. */
static bool decode_ipv4(struct rest *rest, struct packet *packet)
{
    size_t header_bytes = (size_t)(rest->at[0] & 0x0f) * 4;
    if (header_bytes < 20 || header_bytes > rest->captured)
        return false;
    limit(rest, big_endian(rest->at + 2, 2));
    const uint8_t *header = take(rest, header_bytes);
    if (!header || big_endian(header + 6, 2) & 0x1fff)
        return false;
    packet->ip_id = (uint16_t)big_endian(header + 4, 2);
    packet->protocol = header[9];
    memcpy(packet->source.address, header + 12, 4);
    memcpy(packet->destination.address, header + 16, 4);
    return true;
}

/* RFC 8200, sections 3 and 4. */
static bool decode_ipv6(struct rest *rest, struct packet *packet)
{
    const uint8_t *header = take(rest, 40);
    if (!header)
        return false;
    limit(rest, big_endian(header + 4, 2));
    memcpy(packet->source.address, header + 8, 16);
    memcpy(packet->destination.address, header + 24, 16);
    uint8_t next = header[6];
    while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS ||
           next == IPPROTO_FRAGMENT) {
        const uint8_t *extension = take(rest, 8);
        if (!extension || (next == IPPROTO_FRAGMENT ? big_endian(extension + 2, 2) >> 3 != 0
                                                    : !take(rest, (size_t)extension[1] * 8)))
            return false;
        next = extension[0];
    }
    packet->protocol = next;
    return true;
}

/* RFC 9293, section 3.1. Options that the capture cut off are no loss. */
static bool decode_tcp(struct rest *rest, struct packet *packet)
{
    const uint8_t *header = take(rest, 20);
    if (!header || header[12] >> 4 < 5)
        return false;
    size_t option_bytes = (size_t)(header[12] >> 4) * 4 - 20;
    if (option_bytes > rest->wire)
        return false;
    if (!take(rest, option_bytes))
        *rest = (struct rest){.at = rest->at, .wire = rest->wire - option_bytes};
    packet->sequence = big_endian(header + 4, 4);
    packet->acknowledgment = big_endian(header + 8, 4);
    packet->flags = header[13];
    return true;
}

/* RFC 768. A first fragment holds less than its header says. */
static bool decode_udp(struct rest *rest)
{
    const uint8_t *header = take(rest, 8);
    if (header && big_endian(header + 4, 2) > rest->wire + 8)
        rest->wire = big_endian(header + 4, 2) - 8;
    return header;
}

bool packet_decode(const struct frame *frame, struct packet *packet)
{
    struct rest rest = {frame->bytes, frame->captured_bytes, frame->wire_bytes};
    if (rest.wire < rest.captured)
        rest.wire = rest.captured;
    if (!skip_framing(&rest, frame->framing) || rest.captured == 0)
        return false;
    *packet = (struct packet){.unix_ns = frame->unix_ns, .ip_version = rest.at[0] >> 4};
    if (!(packet->ip_version == 4 ? decode_ipv4(&rest, packet)
                                  : packet->ip_version == 6 && decode_ipv6(&rest, packet)))
        return false;
    const uint8_t *ports = rest.at;
    if (!(packet->protocol == IPPROTO_TCP ? decode_tcp(&rest, packet)
                                          : packet->protocol == IPPROTO_UDP && decode_udp(&rest)))
        return false;
    packet->source.port = (uint16_t)big_endian(ports, 2);
    packet->destination.port = (uint16_t)big_endian(ports + 2, 2);
    packet->payload = rest.at;
    packet->payload_bytes = rest.wire;
    packet->captured_bytes = rest.captured;
    return true;
}
