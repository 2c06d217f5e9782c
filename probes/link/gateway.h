/* --forward: stands at the server's end of a link for a server that is outside it.
 *
 *   client ==== emulated link ==== [gateway] ---- the machine's own network ---- server
 *
 * A socket stays in the namespace in which it was made. So a child enters the link to make the
 * listening ones, and hands them back, and this process reaches the server as any other would. */
#pragma once

#include "link/settings.h"
#include "program/message.h"

/* Passes TCP connections and UDP datagrams on until it is stopped. */
MUST_USE bool run_gateway(const struct link_settings *settings);
