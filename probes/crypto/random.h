/* Random numbers from the kernel, for ids and sampling. Keys never come from here. */
#pragma once

#include "program/message.h"

#include <stdint.h>

/* Whether the kernel gives any. One that does so once always does: see getrandom(2). */
MUST_USE bool random_start(void);

uint64_t random_bits(void);

/* Uniform, from 0 up to but not including 1. */
double random_fraction(void);
