/* Threads, and waiting on the monotonic clock. */
#pragma once

#include "program/message.h"

#include <pthread.h>
#include <stdint.h>

MUST_USE bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Runs a function in `count` threads, of which this is one, and waits for all of them. If they
 * cannot all start, none runs it. Returns whether it ran and succeeded in each. */
MUST_USE bool run_in_threads(size_t count, bool (*run)(void *), void *argument);

/* A lock, with the one condition that those who share it wait on. */
struct monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

void monitor_init(struct monitor *monitor);
void monitor_enter(struct monitor *monitor);
void monitor_leave(struct monitor *monitor);
void monitor_notify(struct monitor *monitor);

/* Waits, from inside, for a notification or a monotonic time. It may also return early. */
void monitor_wait(struct monitor *monitor, int64_t until_ns);
