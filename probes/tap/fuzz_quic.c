/* The input is the payload of an Initial packet. A changed packet no longer decrypts, so
 * fuzz_frames cannot reach these parsers with new bytes. */
#include "tap/memory.h"
#include "tap/quic_packet.h"
#include "tap/stream.h"
#include "tests/check.h"

static void deliver(void *handshake, const uint8_t *bytes, size_t count)
{
    handshake_read(handshake, CLIENT, bytes, count);
    handshake_read(handshake, SERVER, bytes, count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    struct quic_packet packet;
    if (quic_packet_parse(bytes, count, &packet))
        CHECK(packet.header_bytes <= packet.total_bytes && packet.total_bytes <= count);

    struct handshake handshake;
    struct stream stream = {0};
    struct quic_frames frames = {.at = bytes, .left = count};
    handshake_init(&handshake);
    for (struct quic_frame frame; quic_next_frame(&frames, &frame);)
        stream_add(&stream, frame.offset, frame.bytes, frame.count, deliver, &handshake);
    CHECK(stream.next <= (int64_t)count);
    stream_free(&stream);
    handshake_free(&handshake);
    CHECK(counted_bytes() == 0);
    return 0;
}
