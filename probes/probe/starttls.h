/* What comes before TLS in SMTP and PostgreSQL. */
#pragma once

#include "probe/connection.h"

#define SMTP_QUIT "QUIT\r\n"

/* Asks the server to start TLS. Returns true if the next byte on the socket is TLS's, and false if
 * the record has failed. */
MUST_USE bool starttls_ask(struct connection *connection);
