#include "server/reply.h"

#include "program/quantity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BYTES_ROUTE "/bytes/"
#define PIXEL "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1\" height=\"1\"/>"

/* The body is either the text or that much filler. */
static struct reply compose(const struct http_message *request, const char *status,
                            const char *text, int64_t filler_bytes)
{
    bool head_only = strcmp(request->method, "HEAD") == 0;
    /* The pixel is there for its handshake, so the next one must not reuse the connection. */
    bool is_pixel = strcmp(text, PIXEL) == 0;
    int64_t length = (int64_t)strlen(text) + filler_bytes;
    struct reply reply = {.body_bytes = head_only ? 0 : length,
                          .closes =
                              request->closes || is_pixel || request->state == HTTP_MALFORMED};
    reply.head_bytes =
        (size_t)snprintf(reply.head, sizeof reply.head,
                         "HTTP/1.1 %s\r\nContent-Type: %s\r\nCache-Control: no-store\r\n"
                         "Content-Length: %" PRId64 "\r\n%s\r\n%s",
                         status, is_pixel ? "image/svg+xml" : "text/plain", length,
                         reply.closes ? "Connection: close\r\n" : "", head_only ? "" : text);
    reply.total_bytes = (int64_t)reply.head_bytes + (head_only ? 0 : filler_bytes);
    return reply;
}

struct reply reply_to(const struct http_message *request, int64_t max_body_bytes)
{
    if (request->state == HTTP_MALFORMED)
        return compose(request, "400 Bad Request", "That is not an HTTP/1.1 request.\n", 0);
    char path[sizeof request->path];
    snprintf(path, sizeof path, "%.*s", (int)strcspn(request->path, "?"), request->path);
    if (strcmp(path, "/") == 0)
        return compose(request, "200 OK", "pqmeter-server\n", 0);
    if (strcmp(path, "/pixel") == 0)
        return compose(request, "200 OK", PIXEL, 0);
    int64_t bytes;
    if (strncmp(path, BYTES_ROUTE, strlen(BYTES_ROUTE)) != 0 ||
        !parse_count(path + strlen(BYTES_ROUTE), &bytes))
        return compose(request, "404 Not Found", "Ask for /, /pixel or /bytes/N.\n", 0);
    if (bytes > max_body_bytes)
        return compose(request, "400 Bad Request", "That is more than the server's --max-body.\n",
                       0);
    return compose(request, "200 OK", "", bytes);
}

size_t reply_read(const struct reply *reply, int64_t offset, char *bytes, size_t room)
{
    size_t count = (uint64_t)(reply->total_bytes - offset) < room
                       ? (size_t)(reply->total_bytes - offset)
                       : room;
    memset(bytes, 'x', count);
    if (offset < (int64_t)reply->head_bytes) {
        size_t head_left = reply->head_bytes - (size_t)offset;
        memcpy(bytes, reply->head + offset, head_left < count ? head_left : count);
    }
    return count;
}
