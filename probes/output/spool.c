#include "output/spool.h"

#include "program/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A segment is read whole and sent as one batch. The longest line fits in it several times. */
#define SEGMENT_BYTES ((size_t)256 << 10)
#define NUMBER_DIGITS 16

struct segment_name {
    char text[32];
};

static struct segment_name name_of(int64_t number)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRId64 ".jsonl", NUMBER_DIGITS, number);
    return name;
}

/* Returns the intact lines, none if the file is gone, or NULL with errno set. */
static char *read_lines(const struct spool *spool, int64_t number, size_t *bytes)
{
    int file = openat(spool->folder, name_of(number).text, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    if (file < 0 && errno != ENOENT)
        return NULL;
    size_t size = file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    char *lines = calloc(size + 1, 1);
    if (lines && size && read(file, lines, size) != (ssize_t)size) {
        free(lines);
        lines = NULL;
    }
    if (file >= 0)
        close(file);
    *bytes = lines ? keep_intact_lines(lines, size) : 0;
    return lines;
}

static struct segment *add_segment(struct spool *spool, int64_t number)
{
    struct segment *segment = allocate(sizeof *segment);
    segment->number = number;
    spool->next_number = number + 1;
    TAILQ_INSERT_TAIL(&spool->segments, segment, others);
    return segment;
}

static int is_segment(const struct dirent *entry)
{
    return strspn(entry->d_name, "0123456789") == NUMBER_DIGITS &&
           strcmp(entry->d_name + NUMBER_DIGITS, ".jsonl") == 0;
}

MUST_USE static bool adopt(struct spool *spool, const char *name)
{
    struct segment *segment = add_segment(spool, strtoll(name, NULL, 10));
    struct stat status;
    char *lines = read_lines(spool, segment->number, &segment->bytes);
    if (!lines || fstatat(spool->folder, name, &status, 0) != 0) {
        warn("cannot read %s/%s: %s; repair it, or move it away", spool->path, name,
             strerror(errno));
        free(lines);
        return false;
    }
    if (segment->bytes < (size_t)status.st_size)
        warn("%s/%s: skipped %zu bytes that a crash left incomplete", spool->path, name,
             (size_t)status.st_size - segment->bytes);
    segment->lines = count_lines(lines, segment->bytes);
    spool->bytes += (int64_t)segment->bytes;
    free(lines);
    return true;
}

/* Finds what an earlier run left. Other files are left alone. */
MUST_USE static bool survey(struct spool *spool)
{
    struct dirent **entries;
    int count = scandir(spool->path, &entries, is_segment, alphasort);
    if (count < 0)
        return fail("cannot list the spool %s: %s", spool->path, strerror(errno));
    bool readable = true;
    for (int i = 0; i < count; i++) {
        readable = readable && adopt(spool, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return readable;
}

/* Returns the locked folder, or -1 with errno set: EWOULDBLOCK if another process has it. */
static int take_folder(const char *path)
{
    int folder = make_folders(path, 0700) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0 || (access(path, W_OK) == 0 && flock(folder, LOCK_EX | LOCK_NB) == 0))
        return folder;
    int error = errno;
    close(folder);
    errno = error;
    return -1;
}

bool spool_open(struct spool *spool, const char *path, int64_t limit_bytes)
{
    *spool = (struct spool){
        .path = path, .folder = take_folder(path), .newest_file = -1, .limit_bytes = limit_bytes};
    if (spool->folder < 0 && errno == EWOULDBLOCK)
        return fail("another process is using the spool %s; give each its own --spool", path);
    if (spool->folder < 0)
        return fail_usage("cannot use %s as the spool: %s", path, strerror(errno));
    TAILQ_INIT(&spool->segments);
    return survey(spool);
}

static void seal_newest(struct spool *spool)
{
    if (spool->newest_file >= 0)
        close(spool->newest_file);
    spool->newest_file = -1;
}

/* Reads a segment, and counts the lines that it should have and does not. */
static char *read_and_count(struct spool *spool, struct segment *segment, size_t *bytes)
{
    char *lines = read_lines(spool, segment->number, bytes);
    size_t count = lines ? count_lines(lines, *bytes) : segment->lines;
    if (count < segment->lines) {
        spool->lost_lines += (int64_t)(segment->lines - count);
        segment->lines = count;
    }
    return lines;
}

size_t spool_close(struct spool *spool)
{
    size_t held = 0, bytes;
    seal_newest(spool);
    for (struct segment *each = TAILQ_FIRST(&spool->segments), *next; each; each = next) {
        next = TAILQ_NEXT(each, others);
        free(read_and_count(spool, each, &bytes));
        held += each->lines;
        free(each);
    }
    close(spool->folder);
    return held;
}

bool spool_is_empty(const struct spool *spool)
{
    return TAILQ_EMPTY(&spool->segments);
}

static bool was_removed(int file)
{
    struct stat status;
    return fstat(file, &status) != 0 || status.st_nlink == 0;
}

static int create_next(const struct spool *spool)
{
    return openat(spool->folder, name_of(spool->next_number).text,
                  O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static bool start_segment(struct spool *spool)
{
    spool->newest_file = create_next(spool);
    if (spool->newest_file < 0 && errno == ENOENT) {
        int folder = take_folder(spool->path);
        if (folder < 0)
            return false;
        close(spool->folder);
        spool->folder = folder;
        spool->newest_file = create_next(spool);
    }
    if (spool->newest_file < 0)
        return false;
    add_segment(spool, spool->next_number);
    fsync(spool->folder);
    return true;
}

static size_t newest_bytes(const struct spool *spool)
{
    return spool->newest_file < 0 ? 0 : TAILQ_LAST(&spool->segments, segments)->bytes;
}

static bool append_to_newest(struct spool *spool, const char *lines, size_t bytes)
{
    if (spool->newest_file >= 0 && was_removed(spool->newest_file))
        seal_newest(spool);
    if (spool->newest_file < 0 && !start_segment(spool))
        return false;
    struct segment *newest = TAILQ_LAST(&spool->segments, segments);
    if (!write_fully(spool->newest_file, lines, bytes) || fdatasync(spool->newest_file) != 0) {
        /* The caller keeps these lines, so none of them may stay. */
        int error = errno;
        if (ftruncate(spool->newest_file, (off_t)newest->bytes) != 0)
            seal_newest(spool);
        errno = error;
        return false;
    }
    newest->bytes += bytes;
    newest->lines += count_lines(lines, bytes);
    spool->bytes += (int64_t)bytes;
    return true;
}

/* The length of the whole lines that fit in `room`. */
static size_t lines_within(const char *lines, size_t bytes, int64_t room)
{
    if (room <= 0)
        return 0;
    const char *last = memrchr(lines, '\n', (uint64_t)room < bytes ? (size_t)room : bytes);
    return last ? (size_t)(last + 1 - lines) : 0;
}

size_t spool_append(struct spool *spool, const char *lines, size_t bytes)
{
    size_t allowed = lines_within(lines, bytes, spool->limit_bytes - spool->bytes);
    size_t done = 0;
    while (done < allowed) {
        int64_t room = (int64_t)(SEGMENT_BYTES - newest_bytes(spool));
        size_t part = lines_within(lines + done, allowed - done, room);
        if (part == 0 && newest_bytes(spool) == 0)
            break;
        if (part == 0)
            seal_newest(spool);
        else if (!append_to_newest(spool, lines + done, part))
            return done;
        done += part;
    }
    errno = EFBIG;
    return done;
}

char *spool_read_oldest(struct spool *spool, size_t *bytes)
{
    struct segment *oldest = TAILQ_FIRST(&spool->segments);
    if (!TAILQ_NEXT(oldest, others))
        seal_newest(spool);
    char *lines = read_and_count(spool, oldest, bytes);
    if (!lines) {
        seal_newest(spool);
        TAILQ_REMOVE(&spool->segments, oldest, others);
        TAILQ_INSERT_TAIL(&spool->segments, oldest, others);
    }
    return lines;
}

void spool_remove_oldest(struct spool *spool)
{
    struct segment *oldest = TAILQ_FIRST(&spool->segments);
    /* A file that cannot be removed is sent again by the next run, and its ids count once. */
    unlinkat(spool->folder, name_of(oldest->number).text, 0);
    spool->bytes -= (int64_t)oldest->bytes;
    TAILQ_REMOVE(&spool->segments, oldest, others);
    free(oldest);
}

size_t keep_intact_lines(char *lines, size_t bytes)
{
    size_t kept = 0;
    char *line = lines;
    for (char *end; (end = memchr(line, '\n', (size_t)(lines + bytes - line))); line = end + 1) {
        char *zero = memrchr(line, '\0', (size_t)(end - line));
        if (zero)
            line = zero + 1;
        if (end - line < 2 || line[0] != '{' || end[-1] != '}')
            continue;
        size_t length = (size_t)(end + 1 - line);
        memmove(lines + kept, line, length);
        kept += length;
    }
    return kept;
}

size_t count_lines(const char *lines, size_t bytes)
{
    size_t count = 0;
    for (const char *at = lines; (at = memchr(at, '\n', (size_t)(lines + bytes - at))); at++)
        count++;
    return count;
}

bool write_fully(int file, const char *bytes, size_t count)
{
    while (count > 0) {
        ssize_t written = write(file, bytes, count);
        if (written >= 0) {
            bytes += written;
            count -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}
