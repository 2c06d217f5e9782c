/* A code point as a record has it: its name, or else its number in hexadecimal. */
#pragma once

#include <stdint.h>

#define CODE_TEXT_BYTES sizeof "0xffff"

/* These return NULL for ABSENT, and may point into `text`. */
const char *group_text(int64_t id, char text[CODE_TEXT_BYTES]);
const char *scheme_text(int64_t id, char text[CODE_TEXT_BYTES]);
