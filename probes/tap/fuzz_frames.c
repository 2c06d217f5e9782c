/* The input is a byte for the framing, and then frames. Each has two bytes of length, and one that
 * says how much later it comes and how much of it was cut off. */
#include "program/clock.h"
#include "tap/memory.h"
#include "tap/quic_keys.h"
#include "tap/watcher.h"
#include "tests/check.h"

#include <stdlib.h>

#define MEMORY_BYTES (64 << 10)

static void check_record(void *context, const struct connection *connection)
{
    (void)context;
    const struct handshake *handshake = connection->handshake;
    if (handshake_has_failed(handshake))
        CHECK(handshake->record.error[0] && handshake->record.handshake_ns == ABSENT);
    else
        CHECK(handshake->has_hello && handshake->record.handshake_ns >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    CHECK(initial_keys_start());
    struct watcher watcher;
    struct watcher_options options = {
        .timeout_ns = NS_PER_S, .memory_bytes = MEMORY_BYTES, .concluded = check_record};
    watcher_open(&watcher, &options);
    int64_t now_ns = NS_PER_S;
    for (size_t at = 1; at + 3 <= count;) {
        size_t length = big_endian(bytes + at, 2), step = bytes[at + 2];
        at += 3;
        length = length < count - at ? length : count - at;
        /* A copy of its own lets the sanitizer see a read past the frame's end. */
        uint8_t *copy = allocate(length + !length);
        memcpy(copy, bytes + at, length);
        now_ns += NS_PER_US << (step & 0x1f) / 3 * 2;
        struct frame frame = {(enum framing)(bytes[0] % (FRAMING_RAW + 1)), now_ns, copy, length,
                              length + (step >> 5)};
        watcher_read(&watcher, &frame);
        CHECK(counted_bytes() <= MEMORY_BYTES);
        free(copy);
        at += length;
    }
    watcher_close(&watcher);
    CHECK(counted_bytes() == 0);
    return 0;
}
