#include "probe/target.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define HTTPS_PORT 443

struct scheme {
    const char *name;
    uint16_t port;
    enum starttls starttls;
};

static const struct scheme schemes[] = {
    {"https", HTTPS_PORT, NO_STARTTLS},    {"tls", HTTPS_PORT, NO_STARTTLS},
    {"wss", HTTPS_PORT, NO_STARTTLS},      {"smtps", 465, NO_STARTTLS},
    {"ldaps", 636, NO_STARTTLS},           {"imaps", 993, NO_STARTTLS},
    {"pop3s", 995, NO_STARTTLS},           {"smtp", 25, STARTTLS_SMTP},
    {"postgres", 5432, STARTTLS_POSTGRES}, {"postgresql", 5432, STARTTLS_POSTGRES},
};

const char *starttls_name(enum starttls starttls)
{
    return starttls == STARTTLS_SMTP ? "smtp" : starttls == STARTTLS_POSTGRES ? "postgres" : NULL;
}

const char *without_credentials(const char *text)
{
    const char *at = strrchr(text, '@');
    return at ? at + 1 : text;
}

static const struct scheme *scheme_of(const char *url)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        size_t length = strlen(schemes[i].name);
        if (strncasecmp(url, schemes[i].name, length) == 0 && strncmp(url + length, "://", 3) == 0)
            return &schemes[i];
    }
    return NULL;
}

/* A line of dashes, or a name with two dots in a row, is a slip and not a host. */
static bool has_labels(const char *host)
{
    return host[0] != '.' && host[0] != '-' && !strstr(host, "..");
}

static const char *parse_authority(const char *text, const struct scheme *scheme,
                                   struct target *target)
{
    for (const char *at = text; *at; at++)
        if (*at & 0x80)
            return "has letters beyond ASCII; write such a name in its xn-- form";
    struct endpoint *endpoint = &target->endpoint;
    if (!endpoint_parse(text, scheme->port, endpoint) || !endpoint->port ||
        !has_labels(endpoint->host))
        return "must be " ENDPOINT_FORMS ", with a port from 1 to 65535";
    target->starttls = scheme->starttls;
    bool has_port = text[strlen(text) - 1] != ']' && strchr(text, ':');
    char port[sizeof ":65535"] = "";
    if (!has_port && scheme->port != HTTPS_PORT)
        snprintf(port, sizeof port, ":%u", scheme->port);
    const char *prefix = starttls_name(scheme->starttls);
    int length = snprintf(target->text, sizeof target->text, "%s%s%s%s", prefix ? prefix : "",
                          prefix ? "://" : "", text, port);
    return length < (int)sizeof target->text ? NULL : "is too long";
}

const char *target_parse(const char *text, struct target *target)
{
    const struct scheme *scheme = scheme_of(text);
    if (scheme && scheme->starttls)
        return target_parse_url(text, target);
    if (strchr(text, '/'))
        return "must be " ENDPOINT_FORMS ", with no scheme or path. Only smtp:// and postgres:// "
               "may come first, for STARTTLS";
    return parse_authority(text, &schemes[0], target);
}

const char *target_parse_url(const char *text, struct target *target)
{
    if (strpbrk(text, " \t"))
        return "has a space in it; write one target a line, and # before a comment";
    const struct scheme *scheme = scheme_of(text);
    if (!scheme && strstr(text, "://"))
        return "has a scheme without TLS, or one that is not known; write https://, smtp:// or "
               "postgres://, or just HOST:PORT";
    const char *start = scheme ? strstr(text, "://") + strlen("://") : text;
    size_t length = strcspn(start, "/?#");
    /* Without a scheme, this may be a network such as 10.0.0.0/24, or a mail address. */
    if (!scheme && start[length] == '/' && start[length + 1] &&
        !start[length + 1 + strspn(start + length + 1, "0123456789")])
        return "looks like a whole network; list each of its hosts";
    const char *at = scheme ? memrchr(start, '@', length) : NULL;
    if (at) {
        length -= (size_t)(at + 1 - start);
        start = at + 1;
    }
    char authority[TARGET_TEXT_BYTES];
    if (length >= sizeof authority)
        return "is too long for a host's name";
    snprintf(authority, sizeof authority, "%.*s", (int)length, start);
    /* In a URL, the % before a zone is written %25 (RFC 6874). */
    char *zone = scheme ? strstr(authority, "%25") : NULL;
    if (zone && zone[3] != ']')
        memmove(zone + 1, zone + 3, strlen(zone + 3) + 1);
    return parse_authority(authority, scheme ? scheme : &schemes[0], target);
}
