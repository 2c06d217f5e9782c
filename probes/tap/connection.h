/* One watched connection. While it is half open, and again once it has ended, it is only this
 * small struct: the state of its handshake lives apart. */
#pragma once

#include "tap/handshake.h"
#include "tap/packet.h"

#include <sys/queue.h>

#define MOST_ID_BYTES 20

/* The order is that in which they are given up when memory is short. */
enum stage { ENDED, HALF_OPEN, SHAKING_HANDS, STAGES };

struct tcp_opening {
    uint32_t first_sequence[SENDERS]; /* that of each side's first byte of data */
    bool knows_sequence[SENDERS], was_seen[SENDERS];
    uint8_t repeated_syn_acks;
    int64_t syn_ns, syn_ack_ns; /* of the latest of each; 0 if none was seen */
    int64_t server_half_ns;     /* from a SYN to the SYN-ACK; ABSENT if unknown */
};

struct connection_id {
    uint8_t count;
    uint8_t bytes[MOST_ID_BYTES];
};

struct quic_ids {
    struct connection_id client, server; /* as each side named itself */
    struct connection_id first;          /* where the client's first packet went */
    struct connection_id keys;           /* the same, or else the one that a Retry gave */
};

struct connection {
    struct socket_name sockets[SENDERS];
    uint8_t ip_version, protocol;
    enum stage stage;
    int64_t first_seen_ns, stage_began_ns;
    union {
        struct tcp_opening opening;
        struct quic_ids ids;
    };
    struct handshake *handshake; /* the start of a tcp_flow or a quic_flow; NULL in other stages */

    /* For the table. */
    LIST_ENTRY(connection) in_bucket;
    TAILQ_ENTRY(connection) in_stage;
};
