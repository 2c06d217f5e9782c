/* Follows a QUIC connection from its first Initial packet to the end of its handshake. */
#pragma once

#include "tap/quic_packet.h"

/* Whether a datagram belongs to this connection. `first` is its first packet, or NULL if that has
 * a short header. */
bool quic_owns(const struct connection *connection, enum sender sender,
               const struct quic_packet *first, const struct packet *datagram);

/* Gives a new connection its `handshake`. Returns false, having given it none, unless this is a
 * client's first Initial packet. */
MUST_USE bool quic_begin(struct connection *connection, const struct quic_packet *first);

enum ending quic_follow(struct connection *connection, enum sender sender,
                        const struct packet *datagram);

/* As tcp_give_up. */
enum ending quic_give_up(struct connection *connection);

void quic_free(struct connection *connection);
