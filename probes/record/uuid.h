#pragma once

#include <stdint.h>

#define UUID_TEXT_BYTES 37

/* Makes a UUID of version 7 (RFC 9562, section 5.7), which sorts by the time given. */
void uuid_v7(int64_t unix_us, char text[UUID_TEXT_BYTES]);

/* The same from 62 bits and 62 more of the caller's, in place of random ones. */
void uuid_v7_from(int64_t unix_us, uint64_t first, uint64_t second, char text[UUID_TEXT_BYTES]);
