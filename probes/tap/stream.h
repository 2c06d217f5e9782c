/* Puts one direction's bytes back in order: TCP's segments, or QUIC's CRYPTO frames. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct piece;

/* All zeros is an empty stream. */
struct stream {
    int64_t next;          /* the offset of the first byte that has not been delivered */
    struct piece *waiting; /* what came ahead of its turn, by offset */
    size_t waiting_pieces, waiting_bytes;
};

typedef void deliver_bytes(void *context, const uint8_t *bytes, size_t count);

/* Delivers each byte once and in order. A piece that is early waits, unless too much waits already:
 * then it is left out, as if the capture had missed it. */
void stream_add(struct stream *stream, int64_t offset, const uint8_t *bytes, size_t count,
                deliver_bytes *deliver, void *context);

void stream_free(struct stream *stream);
