#include "program/flags.h"

#include "program/clock.h"
#include "program/message.h"
#include "program/quantity.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <oqs/common.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_list_add(struct text_list *list, const char *text)
{
    const char **items = (const char **)allocate((list->count + 1) * sizeof *items);
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count++] = text;
    free((void *)list->items);
    list->items = items;
}

static void print_flag(const char *name, const char *value, const char *help)
{
    char left[80];
    snprintf(left, sizeof left, "%s %s", name, value ? value : "");
    printf("  --%-20s   %s\n", left, help);
}

static _Noreturn void print_help(const struct usage *usage)
{
    printf("Usage: %s [FLAGS]\n\n%s\n\nExample:\n    %s\n", program_invocation_short_name,
           usage->summary, usage->example);
    for (const struct flag *const *table = usage->tables; *table; table++)
        for (const struct flag *flag = *table; flag->name; flag++) {
            if (flag->heading || flag == usage->tables[0])
                printf("\n%s:\n", flag->heading ? flag->heading : "Flags");
            print_flag(flag->name, flag->value, flag->help);
        }
    printf("\n");
    print_flag("version", NULL, "print the version");
    print_flag("help", NULL, "print this text");
    exit(0);
}

static _Noreturn void print_version(void)
{
    printf("%s %s (OpenSSL %s, liboqs %s)\n", program_invocation_short_name, PQMETER_VERSION,
           OpenSSL_version(OPENSSL_VERSION_STRING), OQS_version());
    exit(0);
}

static const struct flag *find_flag(const struct usage *usage, const char *name, size_t length)
{
    for (const struct flag *const *table = usage->tables; *table; table++)
        for (const struct flag *flag = *table; flag->name; flag++)
            if (strlen(flag->name) == length && strncmp(flag->name, name, length) == 0)
                return flag;
    die_usage("there is no flag --%.*s; --help lists them", (int)length, name);
}

static bool is_among(const char *text, const char *choices)
{
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(text, choice, length) == 0)
            return true;
        choice += length;
    }
    return false;
}

static void set_quantity(const struct flag *flag, const char *text)
{
    const char *expected = "a number";
    double value = -1;
    if (flag->count) {
        expected = "a whole number";
        if (parse_count(text, flag->count))
            value = (double)*flag->count;
    } else if (flag->bytes) {
        expected = "a size such as 1200 or 16KiB, in bytes";
        if (parse_bytes(text, flag->bytes))
            value = (double)*flag->bytes;
    } else if (flag->duration_ns) {
        expected = "a time such as 500ms, 10s or 5m, in seconds";
        if (parse_duration(text, flag->duration_ns))
            value = (double)*flag->duration_ns / (double)NS_PER_S;
    } else if (parse_number(text, flag->number)) {
        value = *flag->number;
    }
    if (value < flag->least || value > flag->most)
        die_usage("--%s is \"%s\", but must be %s from %.15g to %.15g", flag->name, text, expected,
                  flag->least, flag->most);
}

static void set_value(const struct flag *flag, const char *text)
{
    if (!*text)
        die_usage("--%s is empty; give it a %s", flag->name, flag->value);
    if (strchr(flag->value, '|') && !is_among(text, flag->value))
        die_usage("--%s is \"%s\", but must be one of %s", flag->name, text, flag->value);
    if (flag->text)
        *flag->text = text;
    else if (flag->list)
        text_list_add(flag->list, text);
    else
        set_quantity(flag, text);
}

void parse_flags(const struct usage *usage, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            print_help(usage);
        if (strcmp(argv[i], "--version") == 0)
            print_version();
        if (strncmp(argv[i], "--", 2) != 0)
            die_usage("\"%s\" is not a flag; --help shows an example", argv[i]);

        const char *name = argv[i] + 2;
        const char *equals = strchr(name, '=');
        const struct flag *flag = find_flag(usage, name, strcspn(name, "="));
        if (flag->on && equals)
            die_usage("--%s takes no value", flag->name);
        if (flag->on)
            *flag->on = true;
        else if (equals)
            set_value(flag, equals + 1);
        else if (i + 1 < argc && strncmp(argv[i + 1], "--", 2) != 0)
            set_value(flag, argv[++i]);
        else
            die_usage("--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    }
}
