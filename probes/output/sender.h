/* Delivery at least once: records go to the spool first, and leave it only when the carrier has
 * confirmed them. */
#pragma once

#include "output/carrier.h"
#include "program/message.h"

#include <stdint.h>

struct sender;

/* Starts sending, beginning with what an earlier run left. Without a folder, the spool is a
 * temporary one. Returns NULL if it fails. */
struct sender *sender_start(struct carrier carrier, const char *folder, int64_t limit_bytes);

/* Adds whole lines to the spool. */
void sender_add(struct sender *sender, const char *lines, size_t bytes);

/* Sends the rest for as long as that makes progress, then frees the sender. Returns false if
 * records were dropped, or remain in a temporary spool. */
MUST_USE bool sender_finish(struct sender *sender);
