/* This process among others: its lifetime, its priority and its sleep. */
#pragma once

#include "link/settings.h"
#include "program/message.h"

#include <poll.h>
#include <stddef.h>

/* With --parent, has the kernel kill this process when that one ends, however it ends. A change of
 * user namespace undoes this, so it comes after. */
MUST_USE bool end_with_parent(const struct link_settings *settings);

/* Asks for exact timers, and for a real-time priority where that is permitted, or gives that up.
 * Setting up and clearing away must not have it, or they would hold up the links that run. */
void set_punctual(bool on);

/* Becomes the command, at an end of a link if --enter names one. Returns only if it fails. */
void run_command(const struct link_settings *settings);

/* Waits for an event, a signal, or a monotonic time, which may be NEVER. */
MUST_USE bool wait_for_events(struct pollfd *watched, size_t count, int64_t until_ns);
