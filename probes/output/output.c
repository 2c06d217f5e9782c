#include "output/output.h"

#include "output/sender.h"
#include "output/spool.h"
#include "program/clock.h"
#include "program/stop.h"
#include "program/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUEUE_BYTES ((size_t)2 << 20)
#define FLUSH_EVERY_NS (100 * NS_PER_MS)

static const char *destination;
static const char *kafka_config;
static const char *spool_folder;
static int64_t spool_limit_bytes = 256 << 20;

const struct flag output_flags[] = {
    {"output", "WHERE", "-, a file to append to, kafka://BROKERS[/TOPIC] or https://API",
     .text = &destination, .heading = "Where the records go"},
    {"kafka-config", "FILE", "librdkafka properties, such as those for TLS and SASL",
     .text = &kafka_config},
    {"spool", "DIR", "keeps records until Kafka or the API has them, across restarts",
     .text = &spool_folder},
    {"spool-limit", "SIZE", "beyond this, new records are dropped and counted (default: 256MiB)",
     .bytes = &spool_limit_bytes, .least = 4096, .most = 0x1p40},
    {0},
};

struct output {
    struct monitor monitor;
    char *queue; /* filled by callers, while the writer empties the spare */
    char *spare;
    size_t queued_bytes;
    enum when_behind when_behind;
    int64_t dropped;
    bool closing;

    pthread_t writer;
    int file;              /* either this, */
    struct sender *sender; /* or this */
    bool broken;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void write_to_file(struct output *output, const char *lines, size_t bytes)
{
    if (output->broken || write_fully(output->file, lines, bytes))
        return;
    warn("cannot write records to %s: %s",
         output->file == STDOUT_FILENO ? "standard output" : destination, strerror(errno));
    output->broken = true;
    request_stop();
}

static void *run_writer(void *argument)
{
    struct output *output = argument;
    for (bool last = false; !last;) {
        monitor_enter(&output->monitor);
        if (!output->closing)
            monitor_wait(&output->monitor, monotonic_ns() + FLUSH_EVERY_NS);
        char *lines = output->queue;
        size_t bytes = output->queued_bytes;
        output->queue = output->spare;
        output->spare = lines;
        output->queued_bytes = 0;
        last = output->closing;
        monitor_notify(&output->monitor);
        monitor_leave(&output->monitor);

        if (bytes && output->sender)
            sender_add(output->sender, lines, bytes);
        else if (bytes)
            write_to_file(output, lines, bytes);
    }
    return NULL;
}

static int open_file(const char *path)
{
    if (strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    if (strstr(path, "://"))
        die_usage("--output %s must start with kafka://, https:// or http://, or be a file", path);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        die_usage("cannot open --output %s: %s", path, strerror(errno));
    return file;
}

bool output_open(struct output **opened, const char *fallback, enum when_behind when_behind)
{
    const char *where = destination ? destination : fallback;
    bool to_kafka = where && starts_with(where, "kafka://");
    bool to_api = where && (starts_with(where, "https://") || starts_with(where, "http://"));
    if (kafka_config && !to_kafka)
        die_usage("--kafka-config needs --output kafka://BROKERS");
    if (spool_folder && !to_kafka && !to_api)
        die_usage("--spool needs --output kafka://BROKERS or --output https://API");
    *opened = NULL;
    if (!where)
        return true;

    struct output *output = *opened = allocate(sizeof *output);
    if (to_kafka || to_api) {
        struct carrier carrier;
        if (to_kafka ? kafka_carrier(&carrier, where + strlen("kafka://"), kafka_config)
                     : api_carrier(&carrier, where))
            output->sender = sender_start(carrier, spool_folder, spool_limit_bytes);
        if (!output->sender)
            return false;
    } else {
        output->file = open_file(where);
    }
    output->queue = allocate(QUEUE_BYTES);
    output->spare = allocate(QUEUE_BYTES);
    output->when_behind = when_behind;
    monitor_init(&output->monitor);
    return start_thread(&output->writer, run_writer, output);
}

void output_write(struct output *output, const struct record *record)
{
    monitor_enter(&output->monitor);
    while (QUEUE_BYTES - output->queued_bytes < RECORD_LINE_BYTES) {
        monitor_notify(&output->monitor);
        if (output->when_behind == DROP_RECORD) {
            output->dropped++;
            monitor_leave(&output->monitor);
            return;
        }
        monitor_wait(&output->monitor, monotonic_ns() + FLUSH_EVERY_NS);
    }
    output->queued_bytes += record_format(record, output->queue + output->queued_bytes);
    monitor_leave(&output->monitor);
}

bool output_close(struct output *output)
{
    if (!output)
        return true;
    monitor_enter(&output->monitor);
    output->closing = true;
    monitor_notify(&output->monitor);
    monitor_leave(&output->monitor);
    pthread_join(output->writer, NULL);

    if (output->dropped)
        warn("dropped %" PRId64 " records, because the output was too slow; read it faster, or "
             "lower --sample",
             output->dropped);
    bool complete = !output->broken && !output->dropped;
    if (output->sender)
        complete &= sender_finish(output->sender);
    free(output->queue);
    free(output->spare);
    free(output);
    return complete;
}
