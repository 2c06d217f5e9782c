#pragma once

#include "probe/settings.h"

/* Returns the HTTP request that the settings ask for, for the caller to free. Exits if it cannot
 * be as small as --request-size. */
char *request_text(const struct probe_settings *settings, const char *host, uint16_t port_number);
