/* Messages on standard error, and the exits that go with them. A message never shows the user
 * and password of a URL, nor a control character.
 *
 * A function that fails says why, and returns false or NULL. Its callers pass that on, so that main
 * can write the records that are still queued. die and die_usage are for main, for
 * start-up and for running out of memory, and never for code that runs beside a connection. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LIKE_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))
#define MUST_USE __attribute__((warn_unused_result))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Prints one line, after the program's name. */
LIKE_PRINTF(1) void warn(const char *format, ...);

/* The same, where the call was wrong: the exit status will be 2. */
LIKE_PRINTF(1) void warn_usage(const char *format, ...);

/* Macros, so that the compiler and the analyzer see that they are false. */
#define fail(...) (warn(__VA_ARGS__), false)
#define fail_usage(...) (warn_usage(__VA_ARGS__), false)

/* For main, after a failure that has been told: exits with 1, or with 2 after warn_usage. */
_Noreturn void exit_failed(void);

/* Prints one line and exits with 1: the call was right, but the work cannot be done. */
LIKE_PRINTF(1) _Noreturn void die(const char *format, ...);

/* Prints one line and exits with 2: the call was wrong. */
LIKE_PRINTF(1) _Noreturn void die_usage(const char *format, ...);

/* Returns zeroed memory, or exits. */
__attribute__((returns_nonnull, malloc)) void *allocate(size_t bytes);
