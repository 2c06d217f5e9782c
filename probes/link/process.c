#include "link/process.h"

#include "link/namespaces.h"
#include "link/shaper.h"
#include "program/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define COMMAND_NICENESS (-15)

bool end_with_parent(const struct link_settings *settings)
{
    if (!settings->parent)
        return true;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != settings->parent)
        return fail("--parent %ld has ended, or did not start this process",
                    (long)settings->parent);
    return true;
}

void set_punctual(bool on)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
    sched_setscheduler(0, on ? SCHED_FIFO : SCHED_OTHER,
                       &(struct sched_param){.sched_priority = on});
}

/* Where permitted, so that the machine's other work adds less to what the command times. */
static void raise_priority(void)
{
    if (setpriority(PRIO_PROCESS, 0, COMMAND_NICENESS) != 0 || getsid(0) != getpid())
        return;
    /* Most kernels share the processors out among sessions first, and this session is our own. */
    int group = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    if (group < 0)
        return;
    dprintf(group, "%d", COMMAND_NICENESS);
    close(group);
}

void run_command(const struct link_settings *settings)
{
    raise_priority();
    if ((settings->enter && !namespace_enter(settings->enter)) || !end_with_parent(settings))
        return;
    execvp(settings->command[0], settings->command);
    warn("cannot run %s: %s", settings->command[0], strerror(errno));
}

bool wait_for_events(struct pollfd *watched, size_t count, int64_t until_ns)
{
    int64_t left_ns = until_ns - monotonic_ns();
    struct timespec left = timespec_of(left_ns > 0 ? left_ns : 0);
    if (ppoll(watched, count, until_ns == NEVER ? NULL : &left, NULL) < 0 && errno != EINTR)
        return fail("cannot wait for packets: %s", strerror(errno));
    return true;
}
