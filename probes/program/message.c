#include "program/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_int failure_status = 1;

/* Whatever is between a URL's scheme and its last @ may be a password. */
static void hide_credentials(char *text)
{
    char *start = strstr(text, "://");
    const char *end = start ? strrchr(start, '@') : NULL;
    if (end)
        memmove(start + strlen("://"), end + 1, strlen(end + 1) + 1);
}

/* A message may quote a file or a peer, and must not steer the terminal. */
static void hide_controls(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
}

static void print_line(const char *format, va_list arguments)
{
    /* Cut only afterwards, or a long password would lose the @ by which it is found. */
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        return;
    }
    hide_credentials(text);
    hide_controls(text);
    fprintf(stderr, "%s: %.2047s\n", program_invocation_short_name, text);
    free(text);
}

void warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void warn_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    failure_status = 2;
}

void exit_failed(void)
{
    /* Not exit(): OpenSSL's exit handler would free what other threads are still using. */
    _Exit(failure_status);
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    exit_failed();
}

void die_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    _Exit(2);
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        die("out of memory, asking for %zu bytes", bytes);
    return memory;
}
