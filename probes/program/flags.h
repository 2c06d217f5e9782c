/* Command-line flags. One table gives both the parsing and the text of --help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values of a flag that may be repeated. They point into argv. */
struct text_list {
    const char **items;
    size_t count;
};

/* A flag sets exactly one of the destinations. A table ends with a flag that has no name. */
struct flag {
    const char *name;
    const char *value; /* the value's name in --help. "a|b" also lists the only ones allowed */
    const char *help;
    bool *on;
    const char **text;
    struct text_list *list;
    int64_t *count;
    int64_t *bytes;
    int64_t *duration_ns;
    double *number;
    double least, most;  /* the range of a number, in seconds for a duration */
    const char *heading; /* starts a group in --help */
};

struct usage {
    const char *summary;
    const char *example;
    const struct flag *tables[4]; /* ends with NULL */
};

/* Fills in the destinations. Exits with 0 for --help and --version, and 2 for a wrong call. */
void parse_flags(const struct usage *usage, int argc, char **argv);

void text_list_add(struct text_list *list, const char *text);
