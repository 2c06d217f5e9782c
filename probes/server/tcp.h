/* The server's TLS over TCP. */
#pragma once

#include "server/visit.h"

/* For any transport over TCP: visit_init for an accepted socket, and the kernel's counters. */
void tcp_visit_init(struct visit *visit, const struct server *server,
                    const struct server_transport *transport, const struct listener *listener,
                    int socket, const union address *client);
void tcp_read_counters(struct visit *visit);

/* While the socket is corked, the kernel sends only full segments. */
void tcp_set_cork(const struct visit *visit, int on);

/* Takes over an accepted socket. Returns NULL, having closed it, when out of memory. */
struct visit *tcp_visit_open(const struct server *server, const struct listener *listener,
                             int socket, const union address *client);
