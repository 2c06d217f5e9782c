#include "output/sender.h"

#include "output/spool.h"
#include "program/clock.h"
#include "program/stop.h"
#include "program/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_RETRY_NS (250 * NS_PER_MS)
#define LONGEST_RETRY_NS (10 * NS_PER_S)
#define WARN_EVERY_NS (60 * NS_PER_S)
/* For lines that the spool cannot take: about 10,000 records, sent as the spool's are. */
#define MEMORY_BYTES ((size_t)16 << 20)
#define BATCH_BYTES ((size_t)256 << 10)
/* How long the end of a run waits without a delivery: less when someone is waiting for the exit. */
#define PATIENCE_NS (15 * NS_PER_S)
#define PATIENCE_WHEN_STOPPED_NS (4 * NS_PER_S)

struct sender {
    struct carrier carrier;
    pthread_t thread;
    atomic_bool abandon;
    char folder[PATH_MAX];
    bool temporary;
    size_t most_batch_bytes; /* lowered each time that the other side finds a batch too large */

    struct monitor monitor; /* guards the rest */
    struct spool spool;
    char *memory; /* made when it is first needed */
    size_t memory_bytes;
    int64_t progress_ns;
    int64_t dropped;
    int64_t next_drop_warning_ns;
};

/* The length of as many whole lines as fit in `room`, and of one at the least. */
static size_t whole_lines(const char *lines, size_t bytes, size_t room)
{
    if (bytes <= room)
        return bytes;
    const char *end = memrchr(lines, '\n', room);
    return (size_t)((end ? end : (const char *)memchr(lines, '\n', bytes)) + 1 - lines);
}

/* Sends the first lines, in a batch that the other side accepts. Returns its length, or 0. */
static size_t send_batch(struct sender *sender, const char *lines, size_t bytes,
                         char problem[PROBLEM_BYTES])
{
    const struct carrier *carrier = &sender->carrier;
    for (size_t room = sender->most_batch_bytes; !sender->abandon;) {
        size_t batch_bytes = whole_lines(lines, bytes, room);
        enum delivery result =
            carrier->send(carrier->state, lines, batch_bytes, &sender->abandon, problem);
        if (result == DELIVERED) {
            sender->most_batch_bytes = room;
            return batch_bytes;
        }
        if (result != TOO_LARGE_TO_DELIVER || count_lines(lines, batch_bytes) == 1)
            break;
        problem[0] = '\0';
        room = batch_bytes / 2;
    }
    return 0;
}

/* Tries until a batch arrives, with capped backoff. Returns its length, or 0 once abandoned. */
static size_t deliver_batch(struct sender *sender, const char *lines, size_t bytes)
{
    const struct carrier *carrier = &sender->carrier;
    int64_t next_warning_ns = 0;
    for (int64_t pause_ns = FIRST_RETRY_NS; !sender->abandon;) {
        char problem[PROBLEM_BYTES] = "";
        size_t sent = send_batch(sender, lines, bytes, problem);
        if (sent) {
            if (next_warning_ns)
                warn("%s is taking records again", carrier->name);
            return sent;
        }
        int64_t now = monotonic_ns();
        if (problem[0] && now >= next_warning_ns) {
            warn("cannot deliver to %s: %s; records wait in %s", carrier->name, problem,
                 sender->folder);
            next_warning_ns = now + WARN_EVERY_NS;
        }
        monitor_enter(&sender->monitor);
        while (!sender->abandon && monotonic_ns() < now + pause_ns)
            monitor_wait(&sender->monitor, now + pause_ns);
        monitor_leave(&sender->monitor);
        pause_ns = pause_ns * 2 < LONGEST_RETRY_NS ? pause_ns * 2 : LONGEST_RETRY_NS;
    }
    return 0;
}

static bool deliver_segment(struct sender *sender, const char *lines, size_t bytes)
{
    for (size_t done = 0, sent; done < bytes; done += sent) {
        sent = deliver_batch(sender, lines + done, bytes - done);
        if (!sent)
            return false;
        monitor_enter(&sender->monitor);
        sender->progress_ns = monotonic_ns();
        monitor_leave(&sender->monitor);
    }
    return true;
}

/* These two are called inside the monitor, and leave it while they wait. */
static void send_from_memory(struct sender *sender)
{
    /* Meanwhile, lines are only added after these. */
    size_t bytes = sender->memory_bytes;
    monitor_leave(&sender->monitor);
    size_t sent = deliver_batch(sender, sender->memory, bytes);
    monitor_enter(&sender->monitor);
    sender->memory_bytes -= sent;
    memmove(sender->memory, sender->memory + sent, sender->memory_bytes);
    sender->progress_ns = monotonic_ns();
}

static void send_from_spool(struct sender *sender)
{
    size_t bytes;
    char *lines = spool_read_oldest(&sender->spool, &bytes);
    if (!lines) {
        monitor_wait(&sender->monitor, monotonic_ns() + FIRST_RETRY_NS);
        return;
    }
    monitor_leave(&sender->monitor);
    bool delivered = deliver_segment(sender, lines, bytes);
    free(lines);
    monitor_enter(&sender->monitor);
    if (delivered)
        spool_remove_oldest(&sender->spool);
}

static bool has_lines(const struct sender *sender)
{
    return sender->memory_bytes || !spool_is_empty(&sender->spool);
}

static void *run_sender(void *argument)
{
    struct sender *sender = argument;
    monitor_enter(&sender->monitor);
    while (!sender->abandon) {
        if (!has_lines(sender))
            monitor_wait(&sender->monitor, monotonic_ns() + WARN_EVERY_NS);
        else if (sender->memory_bytes)
            send_from_memory(sender);
        else
            send_from_spool(sender);
        monitor_notify(&sender->monitor);
    }
    monitor_leave(&sender->monitor);
    return NULL;
}

MUST_USE static bool choose_folder(struct sender *sender, const char *folder)
{
    sender->temporary = !folder;
    if (folder) {
        snprintf(sender->folder, sizeof sender->folder, "%s", folder);
        return true;
    }
    const char *parent = getenv("TMPDIR");
    snprintf(sender->folder, sizeof sender->folder, "%s/pqmeter-spool-XXXXXX",
             parent && *parent ? parent : "/tmp");
    return mkdtemp(sender->folder) ||
           fail("cannot make %s: %s; name a folder with --spool", sender->folder, strerror(errno));
}

struct sender *sender_start(struct carrier carrier, const char *folder, int64_t limit_bytes)
{
    struct sender *sender = allocate(sizeof *sender);
    sender->carrier = carrier;
    sender->most_batch_bytes = BATCH_BYTES;
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then a full disk like any other */
    monitor_init(&sender->monitor);
    if (choose_folder(sender, folder) && spool_open(&sender->spool, sender->folder, limit_bytes) &&
        start_thread(&sender->thread, run_sender, sender))
        return sender;
    free(sender);
    return NULL;
}

/* Returns the length of the lines that fit. */
static size_t keep_in_memory(struct sender *sender, const char *lines, size_t bytes)
{
    if (!sender->memory)
        sender->memory = malloc(MEMORY_BYTES);
    size_t room = sender->memory ? MEMORY_BYTES - sender->memory_bytes : 0;
    size_t kept = whole_lines(lines, bytes, room);
    if (!sender->memory || kept > room)
        return 0;
    memcpy(sender->memory + sender->memory_bytes, lines, kept);
    sender->memory_bytes += kept;
    return kept;
}

void sender_add(struct sender *sender, const char *lines, size_t bytes)
{
    monitor_enter(&sender->monitor);
    size_t kept = spool_append(&sender->spool, lines, bytes);
    if (kept < bytes) {
        const char *cause = errno == EFBIG ? "it has reached --spool-limit" : strerror(errno);
        kept += keep_in_memory(sender, lines + kept, bytes - kept);
        sender->dropped += (int64_t)count_lines(lines + kept, bytes - kept);
        if (monotonic_ns() >= sender->next_drop_warning_ns) {
            warn("cannot add to the spool in %s: %s; records wait in memory, and %" PRId64
                 " were dropped so far",
                 sender->folder, cause, sender->dropped);
            sender->next_drop_warning_ns = monotonic_ns() + WARN_EVERY_NS;
        }
    }
    monitor_notify(&sender->monitor);
    monitor_leave(&sender->monitor);
}

static void drain(struct sender *sender)
{
    monitor_enter(&sender->monitor);
    sender->progress_ns = monotonic_ns();
    while (has_lines(sender) && monotonic_ns() - sender->progress_ns <
                                    (stop_requested() ? PATIENCE_WHEN_STOPPED_NS : PATIENCE_NS))
        monitor_wait(&sender->monitor, monotonic_ns() + 100 * NS_PER_MS);
    sender->abandon = true;
    monitor_notify(&sender->monitor);
    monitor_leave(&sender->monitor);
    pthread_join(sender->thread, NULL);
}

bool sender_finish(struct sender *sender)
{
    drain(sender);
    sender->carrier.close(sender->carrier.state);
    if (sender->memory_bytes) {
        size_t kept = spool_append(&sender->spool, sender->memory, sender->memory_bytes);
        sender->dropped += (int64_t)count_lines(sender->memory + kept, sender->memory_bytes - kept);
    }
    bool empty = spool_close(&sender->spool) == 0;
    int64_t lost = sender->spool.lost_lines;
    if (lost)
        warn("lost %" PRId64 " records, whose files were removed from the spool in %s before they "
             "reached %s",
             lost, sender->folder, sender->carrier.name);
    if (!empty)
        warn("some records have not reached %s; the next run with --spool %s sends them",
             sender->carrier.name, sender->folder);
    else if (sender->temporary)
        rmdir(sender->folder);
    if (sender->dropped)
        warn("dropped %" PRId64 " records that did not fit in the spool", sender->dropped);
    bool complete = !sender->dropped && !lost && (empty || !sender->temporary);
    free(sender->memory);
    free(sender);
    return complete;
}
