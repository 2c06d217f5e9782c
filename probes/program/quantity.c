#include "program/quantity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define TOO_LARGE 1e18

/* A table of these ends with a suffix of NULL. */
struct unit {
    const char *suffix;
    double factor;
};

/* Returns the unit, or NULL. */
static const struct unit *parse_with_unit(const char *text, const struct unit *units, double *value)
{
    static const struct unit none = {"", 1};
    text += strspn(text, " ");
    char *end;
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, DIGITS "."))
        return NULL;
    const char *suffix = end + strspn(end, " ");
    size_t length = strcspn(suffix, " ");
    if (suffix[length + strspn(suffix + length, " ")])
        return NULL;
    for (; units->suffix; units++) {
        if (strlen(units->suffix) == length && strncasecmp(suffix, units->suffix, length) == 0) {
            *value = number * units->factor;
            return *value < TOO_LARGE ? units : NULL;
        }
    }
    *value = 0;
    return number == 0 && !length ? &none : NULL;
}

bool parse_count(const char *text, int64_t *count)
{
    size_t digits = strspn(text, DIGITS);
    if (digits == 0 || digits > 18 || text[digits])
        return false;
    *count = strtoll(text, NULL, 10);
    return true;
}

bool parse_number(const char *text, double *number)
{
    static const struct unit units[] = {{"", 1}, {0}};
    return parse_with_unit(text, units, number);
}

bool parse_bytes(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {{"", 1},         {"B", 1},        {"kB", 1e3},
                                        {"MB", 1e6},     {"GB", 1e9},     {"KiB", 0x1p10},
                                        {"MiB", 0x1p20}, {"GiB", 0x1p30}, {0}};
    double value;
    const struct unit *unit = parse_with_unit(text, units, &value);
    if (!unit)
        return false;
    *bytes = llround(value);
    /* "1.500" is 1,500 to many people, and must not become 2. */
    return unit->factor > 1 || value == (double)*bytes;
}

bool parse_duration(const char *text, int64_t *ns)
{
    static const struct unit units[] = {{"", 1e9},     {"us", 1e3},    {"\xc2\xb5s", 1e3},
                                        {"ms", 1e6},   {"s", 1e9},     {"m", 60e9},
                                        {"h", 3600e9}, {"d", 86400e9}, {0}};
    double value;
    if (!parse_with_unit(text, units, &value))
        return false;
    *ns = llround(value);
    return true;
}

bool parse_rate(const char *text, double *bits_per_s)
{
    static const struct unit units[] = {{"bit", 1},
                                        {"bit/s", 1},
                                        {"bps", 1},
                                        {"kbit", 1e3},
                                        {"kbit/s", 1e3},
                                        {"kbps", 1e3},
                                        {"mbit", 1e6},
                                        {"mbit/s", 1e6},
                                        {"mbps", 1e6},
                                        {"gbit", 1e9},
                                        {"gbit/s", 1e9},
                                        {"gbps", 1e9},
                                        {0}};
    /* MBps means bytes to many people. */
    const char *bps = strcasestr(text, "bps");
    bool means_bytes = bps && bps[0] == 'B' && strpbrk(text, "kmgps");
    return !means_bytes && parse_with_unit(text, units, bits_per_s);
}

bool parse_percentage(const char *text, double *share)
{
    static const struct unit units[] = {{"%", 0.01}, {0}};
    return parse_with_unit(text, units, share);
}
