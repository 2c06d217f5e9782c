#include "probe/request_text.h"

#include "record/record.h"
#include "wire/endpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define REQUEST_ROOM 8192
#define PADDING_HEADER "X-Pad: "
#define LINE_END "\r\n"

char *request_text(const struct probe_settings *settings, const char *host, uint16_t port_number)
{
    char path[32] = "/";
    if (settings->body_bytes != ABSENT)
        snprintf(path, sizeof path, "/bytes/%" PRId64, settings->body_bytes);
    char port[8] = "";
    if (port_number != 443)
        snprintf(port, sizeof port, ":%u", port_number);
    bool brackets = ip_version_of_text(host) == 6;

    char *text = allocate(REQUEST_ROOM);
    size_t length = (size_t)snprintf(text, REQUEST_ROOM,
                                     "GET %s HTTP/1.1" LINE_END "Host: %s%s%s%s" LINE_END
                                     "User-Agent: pqmeter-probe (Linux)" LINE_END,
                                     settings->path ? settings->path : path, brackets ? "[" : "",
                                     host, brackets ? "]" : "", port);
    if (settings->request_bytes) {
        size_t least = length + strlen(PADDING_HEADER "0" LINE_END LINE_END);
        if ((size_t)settings->request_bytes < least)
            die_usage("--request-size must be at least %zu for this host and path", least);
        int zeros = (int)((size_t)settings->request_bytes - least) + 1;
        length += (size_t)snprintf(text + length, REQUEST_ROOM - length,
                                   PADDING_HEADER "%0*d" LINE_END, zeros, 0);
    }
    snprintf(text + length, REQUEST_ROOM - length, LINE_END);
    return text;
}
