/* Finds the TCP segment or UDP datagram in a captured frame, which is not trusted. */
#pragma once

#include "program/message.h"

#include <stdbool.h>
#include <stdint.h>

/* What comes before the IP header. */
enum framing {
    FRAMING_ETHERNET,
    FRAMING_COOKED,
    FRAMING_COOKED_2,
    FRAMING_LOOPBACK,
    FRAMING_PPP,
    FRAMING_PPPOE,
    FRAMING_CISCO_HDLC,
    FRAMING_RAW
};

enum { TCP_FIN = 0x01, TCP_SYN = 0x02, TCP_RST = 0x04, TCP_ACK = 0x10 };

struct frame {
    enum framing framing;
    int64_t unix_ns;
    const uint8_t *bytes;
    size_t captured_bytes, wire_bytes;
};

struct socket_name {
    uint8_t address[16]; /* an IPv4 address takes the first 4 bytes, and the rest are 0 */
    uint16_t port;
};

struct packet {
    int64_t unix_ns;
    struct socket_name source, destination;
    uint8_t ip_version;
    uint8_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
    uint16_t ip_id;   /* 0 in IPv6 */
    uint8_t flags;    /* this and the next two are TCP's */
    uint32_t sequence, acknowledgment;
    const uint8_t *payload;
    size_t payload_bytes;  /* as it was on the wire */
    size_t captured_bytes; /* how many of those the capture kept */
};

/* Returns false for any other protocol, for a later fragment, and where a header is cut off. */
MUST_USE bool packet_decode(const struct frame *frame, struct packet *packet);

static inline uint32_t big_endian(const uint8_t *bytes, size_t count)
{
    uint32_t number = 0;
    for (size_t i = 0; i < count; i++)
        number = number << 8 | bytes[i];
    return number;
}
