/* Reads QUIC's long headers (RFC 9000, section 17.2) and the frames of its Initial packets. */
#pragma once

#include "tap/connection.h"

#define QUIC_VERSION_1 0x00000001
#define QUIC_VERSION_2 0x6b3343cf
#define QUIC_LONG_HEADER 0x80

enum quic_type { QUIC_INITIAL, QUIC_EARLY_DATA, QUIC_HANDSHAKE, QUIC_RETRY, QUIC_VERSIONS };

struct quic_packet {
    enum quic_type type;
    uint32_t version;
    struct connection_id destination, source;
    const uint8_t *bytes;
    size_t header_bytes; /* up to the packet number */
    size_t total_bytes;
};

/* Reads the packet at the start of these bytes. Returns false unless it is whole, has a long
 * header, and is of version 1 or 2 or is a Version Negotiation. */
MUST_USE bool quic_packet_parse(const uint8_t *bytes, size_t count, struct quic_packet *packet);

/* Takes its turn through the decrypted payload of an Initial packet. */
struct quic_frames {
    const uint8_t *at;
    size_t left;
    bool is_malformed;
};

struct quic_frame {
    bool is_close; /* a CONNECTION_CLOSE, and otherwise a CRYPTO frame */
    uint64_t error;
    int64_t offset;
    const uint8_t *bytes;
    size_t count;
};

/* Finds the next CRYPTO or CONNECTION_CLOSE frame. Returns false when there is none. */
MUST_USE bool quic_next_frame(struct quic_frames *frames, struct quic_frame *frame);

bool is_same_id(const struct connection_id *one, const struct connection_id *other);
