/* The input is a byte for the framing, and one frame. */
#include "tap/packet.h"
#include "tests/check.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    if (count == 0)
        return 0;
    struct frame frame = {(enum framing)(bytes[0] % (FRAMING_RAW + 1)), 1, bytes + 1, count - 1,
                          count - 1 + (bytes[0] >> 4)};
    struct packet packet;
    if (packet_decode(&frame, &packet)) {
        CHECK(packet.payload > bytes && packet.payload + packet.captured_bytes <= bytes + count);
        CHECK(packet.captured_bytes <= packet.payload_bytes);
    }
    return 0;
}
