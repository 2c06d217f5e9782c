#pragma once

#include "probe/connection.h"

/* Looks up the route's host, starts the deadline and connects a socket of this type, SOCK_STREAM or
 * SOCK_DGRAM. Returns false if the record has failed. Otherwise the socket is open, non-blocking,
 * and has Nagle's algorithm off. */
MUST_USE bool dial(struct connection *connection, int type);
