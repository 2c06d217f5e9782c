/* Numbers as people write them. Each parser returns false for anything else, or out of range.
 * A unit matches in any letter case, and may follow a space. model/quantities.py has the
 * same grammar in Python, and a test holds the two equal. */
#pragma once

#include "program/message.h"

#include <stdbool.h>
#include <stdint.h>

/* Decimal digits only. */
MUST_USE bool parse_count(const char *text, int64_t *count);

/* "0.25" */
MUST_USE bool parse_number(const char *text, double *number);

/* "1200", "8kB" or "200KiB", to the nearest byte. */
MUST_USE bool parse_bytes(const char *text, int64_t *bytes);

/* "50us", "250ms", "10s", "5m", "1h" or "7d". A bare number is seconds. */
MUST_USE bool parse_duration(const char *text, int64_t *ns);

/* "500kbit", "1 Mbit/s" or "1gbps". Only 0 needs no unit. */
MUST_USE bool parse_rate(const char *text, double *bits_per_s);

/* "3%", as 0.03. Only 0 needs no sign. */
MUST_USE bool parse_percentage(const char *text, double *share);
