#include "tap/quic_packet.h"

#include <string.h>

enum { PADDING, PING, ACK, ACK_WITH_ECN, CRYPTO = 0x06, CONNECTION_CLOSE = 0x1c };

/* Reading past the end sets a flag and gives NULL or 0, so a parser checks only once. */
static const uint8_t *take(struct quic_frames *reader, uint64_t count)
{
    if (count > reader->left) {
        reader->is_malformed = true;
        reader->left = 0;
        return NULL;
    }
    const uint8_t *bytes = reader->at;
    reader->at += count;
    reader->left -= count;
    return bytes;
}

static uint32_t take_fixed(struct quic_frames *reader, size_t count)
{
    const uint8_t *bytes = take(reader, count);
    return bytes ? big_endian(bytes, count) : 0;
}

/* RFC 9000, section 16: the first two bits give the number's length. */
static uint64_t take_number(struct quic_frames *reader)
{
    uint32_t first = take_fixed(reader, 1);
    uint64_t number = first & 0x3f;
    for (unsigned more = (1U << (first >> 6)) - 1; more; more--)
        number = number << 8 | take_fixed(reader, 1);
    return number;
}

static void take_id(struct quic_frames *reader, struct connection_id *id)
{
    uint32_t count = take_fixed(reader, 1);
    const uint8_t *bytes = take(reader, count);
    reader->is_malformed |= count > MOST_ID_BYTES;
    if (bytes && count <= MOST_ID_BYTES) {
        id->count = (uint8_t)count;
        memcpy(id->bytes, bytes, count);
    }
}

bool is_same_id(const struct connection_id *one, const struct connection_id *other)
{
    return one->count == other->count && memcmp(one->bytes, other->bytes, one->count) == 0;
}

bool quic_packet_parse(const uint8_t *bytes, size_t count, struct quic_packet *packet)
{
    struct quic_frames reader = {.at = bytes, .left = count};
    uint32_t first = take_fixed(&reader, 1), version = take_fixed(&reader, 4);
    if (!(first & QUIC_LONG_HEADER) ||
        (version != 0 && version != QUIC_VERSION_1 && version != QUIC_VERSION_2))
        return false;
    /* Version 2 numbers the types one higher (RFC 9369, section 3.2). */
    uint32_t type = ((first >> 4) - (version == QUIC_VERSION_2)) & 3;
    *packet = (struct quic_packet){.type = version ? (enum quic_type)type : QUIC_VERSIONS,
                                   .version = version,
                                   .bytes = bytes,
                                   .total_bytes = count};
    take_id(&reader, &packet->destination);
    take_id(&reader, &packet->source);
    if (packet->type == QUIC_RETRY || packet->type == QUIC_VERSIONS)
        return !reader.is_malformed;
    if (packet->type == QUIC_INITIAL)
        take(&reader, take_number(&reader)); /* the token */
    uint64_t length = take_number(&reader);
    packet->header_bytes = count - reader.left;
    take(&reader, length);
    packet->total_bytes = count - reader.left;
    return !reader.is_malformed;
}

/* RFC 9000, section 19.3. */
static void skip_ack(struct quic_frames *frames, bool has_ecn)
{
    take_number(frames); /* the largest acknowledged */
    take_number(frames); /* the delay */
    uint64_t numbers = 1 + 2 * take_number(frames) + (has_ecn ? 3 : 0);
    for (; numbers && !frames->is_malformed; numbers--)
        take_number(frames);
}

bool quic_next_frame(struct quic_frames *frames, struct quic_frame *frame)
{
    while (frames->left) {
        while (frames->left > 1 && frames->at[0] == PADDING) {
            frames->at++;
            frames->left--;
        }
        uint32_t type = take_fixed(frames, 1);
        if (type == CRYPTO) {
            *frame = (struct quic_frame){.offset = (int64_t)take_number(frames)};
            frame->count = take_number(frames);
            frame->bytes = take(frames, frame->count);
            return !frames->is_malformed;
        }
        if (type == CONNECTION_CLOSE) {
            *frame = (struct quic_frame){.is_close = true, .error = take_number(frames)};
            frames->left = 0;
            return !frames->is_malformed;
        }
        if (type == ACK || type == ACK_WITH_ECN)
            skip_ack(frames, type == ACK_WITH_ECN);
        else if (type != PADDING && type != PING)
            return false;
    }
    return false;
}
