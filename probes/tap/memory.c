#include "tap/memory.h"

#include "program/message.h"

#include <malloc.h>
#include <stdlib.h>

/* What malloc keeps beside each block. */
#define OVERHEAD_BYTES 8

static size_t total;

void *counted_allocate(size_t bytes)
{
    void *memory = allocate(bytes);
    total += malloc_usable_size(memory) + OVERHEAD_BYTES;
    return memory;
}

void counted_free(void *memory)
{
    if (memory)
        total -= malloc_usable_size(memory) + OVERHEAD_BYTES;
    free(memory);
}

size_t counted_bytes(void)
{
    return total;
}
