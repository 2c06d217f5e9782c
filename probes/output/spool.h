/* A bounded queue of lines on disk: numbered files of JSON lines, called segments. One process
 * owns a spool at a time. It is not thread-safe. */
#pragma once

#include "program/message.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

/* What a file should hold, by which its loss is noticed. */
struct segment {
    TAILQ_ENTRY(segment) others;
    int64_t number;
    size_t bytes, lines;
};

struct spool {
    const char *path;
    int folder;
    TAILQ_HEAD(segments, segment) segments; /* the oldest first */
    int64_t next_number;
    int newest_file; /* the last segment's, open for appending, or -1 */
    int64_t bytes, limit_bytes;
    int64_t lost_lines; /* that something else took out of the folder */
};

/* Opens a folder, making it if need be, with what it already holds. The spool must not move
 * afterwards. */
MUST_USE bool spool_open(struct spool *spool, const char *path, int64_t limit_bytes);

/* Brings `lost_lines` up to date. Returns how many lines the folder still holds. */
size_t spool_close(struct spool *spool);
bool spool_is_empty(const struct spool *spool);

/* Durably appends as many whole lines as fit, and returns their length. If that is not all of
 * them, errno says why: EFBIG for the limit. A folder that is gone is made again. */
size_t spool_append(struct spool *spool, const char *lines, size_t bytes);

/* Returns the intact lines of the oldest segment, for the caller to free. Nothing more is
 * appended to that segment. Returns NULL if it cannot be read now, and puts it last. */
char *spool_read_oldest(struct spool *spool, size_t *bytes);
void spool_remove_oldest(struct spool *spool);

/* Moves the intact lines to the front and returns their length. A crash can leave a last line
 * without its end, and a power cut can leave runs of zeros. */
size_t keep_intact_lines(char *lines, size_t bytes);

size_t count_lines(const char *lines, size_t bytes);

/* Returns false, with errno set, unless every byte was written. */
bool write_fully(int file, const char *bytes, size_t count);
