#pragma once

#include <stdbool.h>

/* Accepts and serves connections until a stop is requested. It takes a `const struct server`, and
 * any number of threads may run it at once. One that fails asks the others to stop. */
bool run_event_loop(void *server);
