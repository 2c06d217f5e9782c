/* The HTTP requests that follow a handshake. */
#pragma once

#include "probe/transport.h"

/* Makes the requests one after another, and times the first and last byte of the replies. */
void run_requests(const struct client_transport *transport, struct connection *connection);
