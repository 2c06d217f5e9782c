/* Messages on standard error, and the exits that go with them. A message never shows the user
 * and password of a URL, nor a control character. */
#pragma once

#include <stddef.h>

#define LIKE_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))
#define MUST_USE __attribute__((warn_unused_result))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Prints one line, after the program's name. */
LIKE_PRINTF(1) void warn(const char *format, ...);

/* Prints one line and exits with 1: the call was right, but the work cannot be done. */
LIKE_PRINTF(1) _Noreturn void die(const char *format, ...);

/* Prints one line and exits with 2: the call was wrong. */
LIKE_PRINTF(1) _Noreturn void die_usage(const char *format, ...);

/* Returns zeroed memory, or exits. */
__attribute__((returns_nonnull, malloc)) void *allocate(size_t bytes);
