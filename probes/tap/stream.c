#include "tap/stream.h"

#include "tap/memory.h"

#include <string.h>

#define MOST_WAITING_PIECES 256
#define MOST_WAITING_BYTES (256 << 10)

struct piece {
    struct piece *later;
    int64_t offset;
    size_t count;
    uint8_t bytes[];
};

static void keep(struct stream *stream, int64_t offset, const uint8_t *bytes, size_t count)
{
    if (stream->waiting_pieces == MOST_WAITING_PIECES ||
        stream->waiting_bytes + count > MOST_WAITING_BYTES)
        return;
    struct piece **place = &stream->waiting;
    while (*place && (*place)->offset < offset)
        place = &(*place)->later;
    if (*place && (*place)->offset == offset && (*place)->count >= count)
        return;
    struct piece *piece = counted_allocate(sizeof *piece + count);
    *piece = (struct piece){.later = *place, .offset = offset, .count = count};
    memcpy(piece->bytes, bytes, count);
    *place = piece;
    stream->waiting_pieces++;
    stream->waiting_bytes += count;
}

static void deliver_new_part(struct stream *stream, int64_t offset, const uint8_t *bytes,
                             size_t count, deliver_bytes *deliver, void *context)
{
    size_t known = (size_t)(stream->next - offset);
    if (known >= count)
        return;
    stream->next = offset + (int64_t)count;
    deliver(context, bytes + known, count - known);
}

static void drop_first(struct stream *stream)
{
    struct piece *piece = stream->waiting;
    stream->waiting = piece->later;
    stream->waiting_pieces--;
    stream->waiting_bytes -= piece->count;
    counted_free(piece);
}

void stream_add(struct stream *stream, int64_t offset, const uint8_t *bytes, size_t count,
                deliver_bytes *deliver, void *context)
{
    if (count == 0)
        return;
    if (offset > stream->next) {
        keep(stream, offset, bytes, count);
        return;
    }
    deliver_new_part(stream, offset, bytes, count, deliver, context);
    while (stream->waiting && stream->waiting->offset <= stream->next) {
        const struct piece *piece = stream->waiting;
        deliver_new_part(stream, piece->offset, piece->bytes, piece->count, deliver, context);
        drop_first(stream);
    }
}

void stream_free(struct stream *stream)
{
    while (stream->waiting)
        drop_first(stream);
}
