#pragma once

#include "program/message.h"

#include <stdbool.h>
#include <sys/types.h>

/* Makes a folder and its missing parents. Returns false with errno set. */
MUST_USE bool make_folders(const char *folder, mode_t mode);
