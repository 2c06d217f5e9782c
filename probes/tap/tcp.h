/* Follows a TCP connection from its SYN to the end of its TLS handshake. */
#pragma once

#include "tap/connection.h"

/* Whether this SYN begins another connection between the same two sockets. */
bool tcp_is_reopened(const struct connection *connection, const struct packet *packet);

/* Reads a segment. The connection gets its `handshake` once both sides have opened it. */
enum ending tcp_follow(struct connection *connection, enum sender sender,
                       const struct packet *packet);

/* For a connection with a handshake, of which no more will be seen. Returns UNDER_WAY if it had
 * neither succeeded nor lost packets that the capture should hold. */
enum ending tcp_give_up(struct connection *connection);

void tcp_free(struct connection *connection);
