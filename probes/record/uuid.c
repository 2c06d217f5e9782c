#include "record/uuid.h"

#include "crypto/random.h"

#include <stddef.h>

void uuid_v7(int64_t unix_us, char text[UUID_TEXT_BYTES])
{
    uuid_v7_from(unix_us, random_bits(), random_bits() >> 2, text);
}

void uuid_v7_from(int64_t unix_us, uint64_t first, uint64_t second, char text[UUID_TEXT_BYTES])
{
    uint64_t unix_ms = (uint64_t)unix_us / 1000;
    uint64_t halves[] = {unix_ms << 16 | 0x7000 | (first & 0xfff), UINT64_C(1) << 63 | second};
    for (size_t digit = 0; digit < 32; digit++) {
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
            *text++ = '-';
        *text++ = "0123456789abcdef"[halves[digit / 16] >> (60 - digit % 16 * 4) & 0xf];
    }
    *text = '\0';
}
