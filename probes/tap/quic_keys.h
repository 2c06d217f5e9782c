/* Opens QUIC's Initial packets, whose keys anyone can derive from a connection id (RFC 9001,
 * section 5). The cryptography is OpenSSL's. */
#pragma once

#include "tap/quic_packet.h"

#define QUIC_MOST_PACKET_BYTES 65536

/* One sender's keys. All zeros means that none have been derived. */
struct initial_keys {
    uint32_t version;
    uint8_t key[16], iv[12], header_key[16];
};

/* Fetches the algorithms, once, before any other call. */
MUST_USE bool initial_keys_start(void);

/* If OpenSSL fails, the keys are all zeros, and so are derived again for the next packet. */
void initial_keys_derive(struct initial_keys *keys, uint32_t version,
                         const struct connection_id *id, enum sender sender);

/* Decrypts a packet into `plain`, and points `frames` there. Returns false if it is not authentic
 * under these keys. `next_number` is the packet number that is expected, and moves on. */
MUST_USE bool initial_open(const struct initial_keys *keys, const struct quic_packet *packet,
                           uint64_t *next_number, uint8_t plain[QUIC_MOST_PACKET_BYTES],
                           struct quic_frames *frames);
