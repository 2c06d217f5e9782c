#pragma once

#include "link/shaper.h"
#include "program/message.h"

/* Makes the namespaces, says where they are, and carries their packets until a stop is asked. */
MUST_USE bool forward_packets(const struct link_settings *settings,
                              struct shaper shapers[DIRECTIONS]);
