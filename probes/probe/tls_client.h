/* A connection's TLS in OpenSSL, as far as it is the same over TCP and QUIC. */
#pragma once

#include "probe/connection.h"

/* Makes connection->ssl, with its name, session and trace. Returns false if the record has failed.
 */
MUST_USE bool tls_client_open(struct connection *connection, bool resume);

/* Keeps the session for the route's next connection, and frees the rest, the socket too. */
void tls_client_close(struct connection *connection);
