/* What the server answers: /bytes/N is a body of N bytes, /pixel an image, and / is a line of text.
 */
#pragma once

#include "wire/http.h"

struct reply {
    char head[320]; /* the headers, and the body too when that is a line of text */
    size_t head_bytes;
    int64_t total_bytes; /* the head, then filler */
    int64_t body_bytes;
    bool closes;
};

/* Answers a request that is complete or malformed. */
struct reply reply_to(const struct http_message *request, int64_t max_body_bytes);

/* Copies the reply from `offset` on, and returns how many bytes that was. */
size_t reply_read(const struct reply *reply, int64_t offset, char *bytes, size_t room);
