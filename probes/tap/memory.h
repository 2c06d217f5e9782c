/* Counts the memory that connections hold, so that the tap can keep it within --memory. */
#pragma once

#include <stddef.h>

/* Returns zeroed memory, or exits. */
__attribute__((returns_nonnull, malloc)) void *counted_allocate(size_t bytes);

/* Takes NULL too. */
void counted_free(void *memory);

size_t counted_bytes(void);
