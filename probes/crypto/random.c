#include "crypto/random.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static _Thread_local uint64_t pool[32]; /* the most that getentropy gives in one call */
static _Thread_local size_t left;

bool random_start(void)
{
    left = COUNT_OF(pool);
    return getentropy(pool, sizeof pool) == 0 ||
           fail("the kernel gives no random numbers: %s", strerror(errno));
}

uint64_t random_bits(void)
{
    /* Only before main has checked can this fail, and then nothing is running yet. */
    if (left == 0 && !random_start())
        exit_failed();
    return pool[--left];
}

double random_fraction(void)
{
    return (double)(random_bits() >> 11) * 0x1p-53;
}
