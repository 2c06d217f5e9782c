#include "program/thread.h"

#include "program/clock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* FrodoKEM and BIKE keep their matrices on the stack, and musl's default is 128 KiB. */
#define STACK_BYTES ((size_t)2 << 20)

bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return !error ||
           fail("cannot start a thread: %s; ask for fewer, or raise `ulimit -u`", strerror(error));
}

struct team {
    bool (*run)(void *);
    void *argument;
    pthread_mutex_t gate; /* locked while the threads are being started */
    bool is_whole;
    atomic_bool has_failed;
};

static void *take_part(void *state)
{
    struct team *team = state;
    pthread_mutex_lock(&team->gate);
    pthread_mutex_unlock(&team->gate);
    if (!team->is_whole || !team->run(team->argument))
        team->has_failed = true;
    return NULL;
}

bool run_in_threads(size_t count, bool (*run)(void *), void *argument)
{
    struct team team = {.run = run, .argument = argument, .gate = PTHREAD_MUTEX_INITIALIZER};
    pthread_t *others = allocate(count * sizeof *others);
    size_t started = 1;
    pthread_mutex_lock(&team.gate);
    while (started < count && start_thread(&others[started], take_part, &team))
        started++;
    team.is_whole = started >= count;
    pthread_mutex_unlock(&team.gate);
    take_part(&team);
    for (size_t i = 1; i < started; i++)
        pthread_join(others[i], NULL);
    free(others);
    return !team.has_failed;
}

void monitor_init(struct monitor *monitor)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&monitor->lock, NULL);
}

void monitor_enter(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
}

void monitor_leave(struct monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_notify(struct monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}

void monitor_wait(struct monitor *monitor, int64_t until_ns)
{
    struct timespec until = timespec_of(until_ns);
    pthread_cond_timedwait(&monitor->changed, &monitor->lock, &until);
}
