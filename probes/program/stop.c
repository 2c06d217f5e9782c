#include "program/stop.h"

#include "program/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

static atomic_bool requested;
static int descriptor = -1;

void request_stop(void)
{
    requested = true;
    eventfd_write(descriptor, 1);
}

static void on_signal(int number)
{
    (void)number;
    int saved = errno;
    request_stop();
    errno = saved;
}

bool stop_on_signals(void)
{
    descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0)
        return fail("cannot make an eventfd: %s", strerror(errno));
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    return true;
}

bool stop_requested(void)
{
    return requested;
}

int stop_descriptor(void)
{
    return descriptor;
}

bool sleep_until(int64_t wake_ns)
{
    for (int64_t now = monotonic_ns(); !requested && now < wake_ns; now = monotonic_ns()) {
        struct pollfd stop = {.fd = descriptor, .events = POLLIN};
        struct timespec wait = timespec_of(wake_ns - now);
        ppoll(&stop, 1, &wait, NULL);
    }
    return !requested;
}
