/* Stopping cleanly. The first SIGTERM or SIGINT asks to stop; a second one ends the process. */
#pragma once

#include "program/message.h"

#include <stdbool.h>
#include <stdint.h>

/* Installs the handlers, and ignores SIGPIPE. */
MUST_USE bool stop_on_signals(void);

void request_stop(void);
bool stop_requested(void);

/* A descriptor that is readable from the moment a stop is requested. */
int stop_descriptor(void);

/* Sleeps until a monotonic time. Returns false, early, if a stop is requested. */
bool sleep_until(int64_t wake_ns);
