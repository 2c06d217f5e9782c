/* The server's TLS over TCP. */
#pragma once

#include "server/visit.h"

/* Takes over an accepted socket. Returns NULL, having closed it, when out of memory. */
struct visit *tcp_visit_open(const struct server *server, const struct listener *listener,
                             int socket, const union address *client);
