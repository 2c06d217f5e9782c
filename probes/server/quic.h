/* The server's QUIC. It shakes hands, and serves no requests.
 *
 * One OpenSSL listener would advance all its connections in a single call, without saying whose
 * turn it is or where a client is. So each visit has a listener of its own, and this file sorts the
 * datagrams by connection id. A visit's descriptor is the timer for its retransmissions. */
#pragma once

#include "server/visit.h"

/* One UDP socket and its visits. Only one thread may use it. */
struct quic_port {
    const struct server *server;
    const struct listener *listener;
    void *by_id; /* a tree of connection ids */
    size_t visit_count;
    bool closed; /* to new connections */
};

/* Makes the chains' contexts ready for visits, and warms up. */
MUST_USE bool quic_prepare(const struct chains *chains);

/* Reads one datagram, and returns false if there was none. Otherwise *visit is the visit that
 * should advance, or NULL, and *is_new says whether this datagram opened it. */
bool quic_receive(struct quic_port *port, struct visit **visit, bool *is_new);
