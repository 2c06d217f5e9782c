#include "tap/packet.h"

#include "tap/layers.h"

#include <netinet/in.h>
#include <string.h>

/* A mirror of an overlay network has two tunnels, one inside the other. */
#define MOST_TUNNELS 4

/* Leaves out the frame's padding. A length of 0 marks a segment that the network card will cut. */
static void limit(struct rest *rest, size_t bytes)
{
    if (bytes == 0)
        return;
    rest->wire = bytes;
    if (rest->captured > bytes)
        rest->captured = bytes;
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

static bool decode_ip(struct rest *rest, struct packet *packet)
{
    *packet = (struct packet){.unix_ns = packet->unix_ns,
                              .ip_version = rest->captured ? rest->at[0] >> 4 : 0};
    return packet->ip_version == 4 ? decode_ipv4(rest, packet)
                                   : packet->ip_version == 6 && decode_ipv6(rest, packet);
}

/* Leaves `rest` alone unless it is a tunnel's. A client's own port may have a tunnel's number. */
static bool enter_tunnel(struct rest *rest, uint8_t protocol)
{
    struct rest inner = *rest;
    const uint8_t *udp = protocol == IPPROTO_UDP ? take(&inner, 8) : NULL;
    bool entered = udp ? skip_udp_tunnel(&inner, (uint16_t)big_endian(udp + 2, 2))
                       : skip_ip_tunnel(&inner, protocol);
    if (entered)
        *rest = inner;
    return entered;
}

bool packet_decode(const struct frame *frame, struct packet *packet)
{
    struct rest rest = {frame->bytes, frame->captured_bytes, frame->wire_bytes};
    if (rest.wire < rest.captured)
        rest.wire = rest.captured;
    packet->unix_ns = frame->unix_ns;
    if (!skip_framing(&rest, frame->framing))
        return false;
    int tunnels = 0;
    do {
        if (tunnels++ > MOST_TUNNELS || !decode_ip(&rest, packet))
            return false;
    } while (packet->protocol != IPPROTO_TCP && enter_tunnel(&rest, packet->protocol));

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
