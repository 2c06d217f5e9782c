#include "output/spool.h"
#include "tests/check.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LINE_BYTES ((size_t)100)
#define LINES 8000

static char lines[LINES * LINE_BYTES + 1];

static void check_and_empty(struct spool *spool, size_t expected_bytes)
{
    size_t offset = 0;
    for (size_t bytes; !spool_is_empty(spool); offset += bytes) {
        char *segment = spool_read_oldest(spool, &bytes);
        CHECK(offset + bytes <= expected_bytes && memcmp(segment, lines + offset, bytes) == 0);
        free(segment);
        spool_remove_oldest(spool);
    }
    CHECK(offset == expected_bytes && spool->bytes == 0);
}

static void test_lines_come_back_in_order_after_a_restart(const char *folder)
{
    struct spool spool;
    size_t half = LINES / 2 * LINE_BYTES;
    for (size_t offset = 0; offset < 2 * half; offset += half) {
        CHECK(spool_open(&spool, folder, 1 << 20));
        CHECK(spool_append(&spool, lines + offset, half) == half);
        spool_close(&spool);
    }
    CHECK(spool_open(&spool, folder, 1 << 20));
    check_and_empty(&spool, 2 * half);
    spool_close(&spool);
}

static void test_the_limit_takes_whole_lines_and_holds_across_a_restart(const char *folder)
{
    struct spool spool;
    CHECK(spool_open(&spool, folder, 250));
    CHECK(spool_append(&spool, lines, 5 * LINE_BYTES) == 2 * LINE_BYTES && errno == EFBIG);
    spool_close(&spool);
    CHECK(spool_open(&spool, folder, 250));
    CHECK(spool_append(&spool, lines, LINE_BYTES) == 0);
    check_and_empty(&spool, 2 * LINE_BYTES);
    CHECK(spool_append(&spool, lines, LINE_BYTES) == LINE_BYTES);
    check_and_empty(&spool, LINE_BYTES);
    spool_close(&spool);
}

static void test_what_a_crash_tore_is_skipped(void)
{
    char torn[] = "{\"a\":1}\n{\"b\0\0\0{\"c\":3}\n\n:4}\n{\"e\":5}\n{\"f\":";
    static const char intact[] = "{\"a\":1}\n{\"c\":3}\n{\"e\":5}\n";
    CHECK(keep_intact_lines(torn, sizeof torn - 1) == strlen(intact));
    CHECK(memcmp(torn, intact, strlen(intact)) == 0);
}

int main(void)
{
    for (int i = 0; i < LINES; i++)
        snprintf(lines + i * LINE_BYTES, LINE_BYTES + 1, "{%97d}\n", i);
    char folder[] = "spool-XXXXXX";
    CHECK(mkdtemp(folder));
    test_lines_come_back_in_order_after_a_restart(folder);
    test_the_limit_takes_whole_lines_and_holds_across_a_restart(folder);
    test_what_a_crash_tore_is_skipped();
    CHECK(rmdir(folder) == 0);
}
