#include "probe/inventory.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_TARGETS 100000
#define MOST_FILE_BYTES ((size_t)16 << 20)
#define MOST_NAMED_LINES 20
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

struct reading {
    struct inventory inventory;
    size_t room;
    void *servers; /* a tree of the keys that note_server makes */
    int bad_lines;
};

static int compare_keys(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

/* Returns whether this server is new, however it is spelled. */
static bool note_server(struct reading *reading, const struct target *target)
{
    const struct endpoint *endpoint = &target->endpoint;
    char *key;
    if (asprintf(&key, "%d %u %s", target->starttls, endpoint->port, endpoint->host) < 0)
        die("out of memory, listing the targets");
    char *const *kept = (char *const *)tsearch(key, &reading->servers, compare_keys);
    if (!kept)
        die("out of memory, listing the targets");
    bool is_new = *kept == key;
    if (!is_new)
        free(key);
    return is_new;
}

static void append(struct reading *reading, const struct target *target)
{
    struct inventory *inventory = &reading->inventory;
    if (inventory->count == MOST_TARGETS)
        die_usage("there are over %d targets; split them among several runs", MOST_TARGETS);
    if (inventory->count == reading->room) {
        reading->room = 2 * reading->room + 1;
        struct target *larger = realloc(inventory->targets, reading->room * sizeof *larger);
        if (!larger)
            die("out of memory, listing the targets");
        inventory->targets = larger;
    }
    inventory->targets[inventory->count++] = *target;
}

static void add_flag(struct reading *reading, const char *text, bool takes_urls)
{
    struct target target;
    const char *problem = (takes_urls ? target_parse_url : target_parse)(text, &target);
    if (problem)
        die_usage("--target \"%.200s\" %s", without_credentials(text), problem);
    for (size_t i = 0; i < reading->inventory.count && !takes_urls; i++)
        if (strcmp(reading->inventory.targets[i].text, target.text) == 0)
            die_usage("--target %s is given twice; keep one", target.text);
    if (note_server(reading, &target) || !takes_urls)
        append(reading, &target);
}

/* A # inside a URL starts no comment, since a password may hold one. */
static char *without_comment(char *line)
{
    line += strspn(line, BLANKS);
    char *mark = strchr(line, '#');
    while (mark && mark != line && !isblank((unsigned char)mark[-1]))
        mark = strchr(mark + 1, '#');
    if (mark)
        *mark = '\0';
    for (size_t length = strlen(line); length && isblank((unsigned char)line[length - 1]);)
        line[--length] = '\0';
    return line;
}

static void add_line(struct reading *reading, const char *text, const char *path, int number)
{
    struct target target;
    const char *problem = target_parse_url(text, &target);
    if (!problem && note_server(reading, &target))
        append(reading, &target);
    if (problem && reading->bad_lines++ < MOST_NAMED_LINES)
        warn("%s, line %d: \"%.100s\" %s", path, number, without_credentials(text), problem);
}

/* Returns the whole file as a string, for the caller to free. */
static char *read_text(const char *path)
{
    bool is_input = strcmp(path, "-") == 0;
    FILE *file = is_input ? stdin : fopen(path, "re");
    char *text = allocate(MOST_FILE_BYTES + 1);
    size_t bytes = file ? fread(text, 1, MOST_FILE_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        die_usage("cannot read --targets %s: %s", path, strerror(errno));
    if (bytes > MOST_FILE_BYTES)
        die_usage("--targets %s is over 16 MiB; split it among several runs", path);
    if (memchr(text, '\0', bytes))
        die_usage("--targets %s is not UTF-8 text; save it as that, one target a line", path);
    if (!is_input)
        fclose(file);
    return text;
}

static void add_file(struct reading *reading, const char *path)
{
    char *text = read_text(path), *line = text;
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    bool is_empty = true;
    for (int number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strcspn stops at the terminator. */
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        line = without_comment(line);
        if (*line)
            add_line(reading, line, path, number);
        is_empty &= !*line;
        line = next;
    }
    free(text);
    if (is_empty)
        die_usage("%s lists no target; write one a line, such as example.com:443", path);
}

struct inventory inventory_read(const struct probe_settings *settings)
{
    struct reading reading = {0};
    for (size_t i = 0; i < settings->targets.count; i++)
        add_flag(&reading, settings->targets.items[i], settings->list_targets);
    for (size_t i = 0; i < settings->target_files.count; i++)
        add_file(&reading, settings->target_files.items[i]);
    if (reading.bad_lines)
        die_usage("%d %s wrong, so nothing was contacted", reading.bad_lines,
                  reading.bad_lines == 1 ? "line is" : "lines are");
    tdestroy(reading.servers, free);
    return reading.inventory;
}

void inventory_print(const struct inventory *inventory)
{
    /* Neither a target nor a host can hold a character that JSON would have to escape. */
    for (size_t i = 0; i < inventory->count; i++) {
        const struct target *target = &inventory->targets[i];
        const char *starttls = starttls_name(target->starttls);
        printf("{\"text\":\"%s\",\"host\":\"%s\",\"port\":%u,\"starttls\":\"%s\"}\n", target->text,
               target->endpoint.host, target->endpoint.port, starttls ? starttls : "");
    }
}
