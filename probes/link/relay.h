/* The fallback where there are no namespaces: a TCP relay on loopback. It cuts the streams into
 * segments, and shapes those. TCP itself sees only loopback, so it has no slow start and no loss,
 * and its own handshake is not delayed. */
#pragma once

#include "link/shaper.h"
#include "program/message.h"

/* Listens, says where, and relays connections until a stop is asked. */
MUST_USE bool relay_connections(const struct link_settings *settings,
                                struct shaper shapers[DIRECTIONS]);
