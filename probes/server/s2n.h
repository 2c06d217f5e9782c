/* The server's hybrid TLS 1.2 over TCP, through the historical s2n. */
#pragma once

#include "server/visit.h"

/* Loads s2n, and gives it the first of the chains. Returns NULL if it fails. */
struct s2n_config *s2n_prepare(const struct chains *chains);

/* As tcp_visit_open. */
struct visit *s2n_visit_open(const struct server *server, const struct listener *listener,
                             int socket, const union address *client);
