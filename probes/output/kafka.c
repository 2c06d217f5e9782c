/* Kafka through librdkafka: one record a message. */
#include "output/carrier.h"
#include "program/library.h"
#include "program/message.h"

#ifndef HAVE_RDKAFKA

bool kafka_carrier(struct carrier *carrier, const char *brokers_and_topic,
                   const char *properties_file)
{
    (void)carrier;
    (void)brokers_and_topic;
    (void)properties_file;
    library_not_built("--output kafka://", "librdkafka-dev");
    return false;
}

#else

#include <ctype.h>
#include <errno.h>
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789._"

/* clang-format off */
#define FUNCTIONS(X) \
    X(rd_kafka_conf_new) X(rd_kafka_conf_dup) X(rd_kafka_conf_destroy) \
    X(rd_kafka_conf_set) X(rd_kafka_conf_set_opaque) X(rd_kafka_conf_set_dr_msg_cb) \
    X(rd_kafka_conf_set_error_cb) X(rd_kafka_new) X(rd_kafka_destroy) X(rd_kafka_producev) \
    X(rd_kafka_poll) X(rd_kafka_fatal_error) X(rd_kafka_err2str)
/* clang-format on */

static struct {
    FUNCTIONS(LIBRARY_MEMBER)
} api;

/* The properties file may change any of these. */
static const char *const defaults[][2] = {
    {"client.id", "pqmeter"},
    {"enable.idempotence", "true"},
    {"compression.type", "lz4"},
    /* The spool does the long waiting. This only decides how soon a problem is reported. */
    {"message.timeout.ms", "10000"},
    {"socket.keepalive.enable", "true"},
    /* Errors reach on_error, so the log would repeat them. */
    {"log_level", "2"},
};

struct kafka {
    rd_kafka_conf_t *settings;
    rd_kafka_t *producer;
    char *brokers;
    const char *topic;
    size_t unconfirmed;
    rd_kafka_resp_err_t error;
    char broker_problem[PROBLEM_BYTES / 2];
};

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *state)
{
    (void)producer;
    struct kafka *kafka = state;
    kafka->unconfirmed--;
    if (message->err)
        kafka->error = message->err;
}

static void on_error(rd_kafka_t *producer, int error, const char *reason, void *state)
{
    (void)producer;
    struct kafka *kafka = state;
    if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        snprintf(kafka->broker_problem, sizeof kafka->broker_problem, " (%s)", reason);
}

static bool start_producer(struct kafka *kafka, char problem[PROBLEM_BYTES])
{
    rd_kafka_conf_t *settings = api.rd_kafka_conf_dup(kafka->settings);
    kafka->producer = api.rd_kafka_new(RD_KAFKA_PRODUCER, settings, problem, PROBLEM_BYTES);
    if (!kafka->producer)
        api.rd_kafka_conf_destroy(settings);
    return kafka->producer;
}

static void produce_lines(struct kafka *kafka, const char *lines, size_t bytes)
{
    const char *line = lines;
    for (const char *end; (end = memchr(line, '\n', (size_t)(lines + bytes - line)));
         line = end + 1) {
        kafka->error = api.rd_kafka_producev(kafka->producer, RD_KAFKA_VTYPE_TOPIC, kafka->topic,
                                             RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
                                             RD_KAFKA_VTYPE_VALUE, line, (size_t)(end - line),
                                             RD_KAFKA_VTYPE_END);
        if (kafka->error)
            return;
        kafka->unconfirmed++;
    }
}

static enum delivery kafka_send(void *state, const char *lines, size_t bytes,
                                const atomic_bool *abandon, char problem[PROBLEM_BYTES])
{
    struct kafka *kafka = state;
    if (!kafka->producer && !start_producer(kafka, problem))
        return NOT_DELIVERED;
    kafka->error = RD_KAFKA_RESP_ERR_NO_ERROR;
    produce_lines(kafka, lines, bytes);
    while (kafka->unconfirmed && !*abandon)
        api.rd_kafka_poll(kafka->producer, 100);
    if (!kafka->unconfirmed && !kafka->error) {
        kafka->broker_problem[0] = '\0';
        return DELIVERED;
    }

    const char *error = kafka->error ? api.rd_kafka_err2str(kafka->error) : "no answer";
    if (kafka->broker_problem[0] || !kafka->error)
        snprintf(problem, PROBLEM_BYTES, "%s%s", error, kafka->broker_problem);
    else
        snprintf(problem, PROBLEM_BYTES,
                 "%s (check that the topic %s exists: `pqmeter ingest` creates it)", error,
                 kafka->topic);
    /* An idempotent producer is useless after a fatal error, so the next try makes a new one. */
    char reason[PROBLEM_BYTES];
    if (api.rd_kafka_fatal_error(kafka->producer, reason, sizeof reason)) {
        api.rd_kafka_destroy(kafka->producer);
        kafka->producer = NULL;
    }
    return NOT_DELIVERED;
}

static void kafka_close(void *state)
{
    struct kafka *kafka = state;
    if (kafka->producer)
        api.rd_kafka_destroy(kafka->producer);
    api.rd_kafka_conf_destroy(kafka->settings);
    free(kafka->brokers);
    free(kafka);
}

static char *trim(char *text)
{
    const char *blanks = " \t\r\n";
    text += strspn(text, blanks);
    for (size_t length = strlen(text); length && strchr(blanks, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* librdkafka's messages quote the name and the value, and either may hold a password. */
static void set_property(rd_kafka_conf_t *settings, char *line, const char *path, int number)
{
    const char *name = trim(strsep(&line, "="));
    if (!line || name[strspn(name, NAME_LETTERS)])
        die_usage("%s, line %d: a line must be NAME=VALUE; use librdkafka's properties", path,
                  number);
    char problem[PROBLEM_BYTES];
    rd_kafka_conf_res_t result =
        api.rd_kafka_conf_set(settings, name, trim(line), problem, sizeof problem);
    if (result == RD_KAFKA_CONF_UNKNOWN && !strchr(name, '.'))
        die_usage("%s, line %d: no such property; use librdkafka's properties", path, number);
    if (result == RD_KAFKA_CONF_UNKNOWN)
        die_usage("%s, line %d: %s; use librdkafka's properties", path, number, problem);
    if (result != RD_KAFKA_CONF_OK)
        die_usage("%s, line %d: %s", path, number,
                  *trim(line) && strstr(problem, trim(line))
                      ? "librdkafka refuses this value; see its CONFIGURATION.md"
                      : problem);
}

static void read_properties(rd_kafka_conf_t *settings, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        die_usage("cannot read --kafka-config %s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    for (int number = 1; getline(&line, &capacity, file) >= 0; number++) {
        char *text = trim(line);
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strspn stops at the terminator. */
        if (!*text || *text == '#')
            continue;
        set_property(settings, text, path, number);
    }
    free(line);
    fclose(file);
}

static bool is_topic_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    return length > 0 && length < 250 && !name[length];
}

bool kafka_carrier(struct carrier *carrier, const char *brokers_and_topic,
                   const char *properties_file)
{
    void *library = library_open("librdkafka.so.1", "--output kafka://", "librdkafka1");
    FUNCTIONS(LIBRARY_LOAD)
    if (!library)
        return false;

    if (strchr(brokers_and_topic, '@'))
        die_usage("--output kafka:// takes no user or password; put them in --kafka-config");
    struct kafka *kafka = allocate(sizeof *kafka);
    size_t brokers_bytes = strcspn(brokers_and_topic, "/");
    const char *slash = brokers_and_topic + brokers_bytes;
    kafka->brokers = memcpy(allocate(brokers_bytes + 1), brokers_and_topic, brokers_bytes);
    kafka->topic = slash[0] && slash[1] ? slash + 1 : "pqmeter.records";
    if (!brokers_bytes || !is_topic_name(kafka->topic))
        die_usage("--output kafka://%s must be kafka://HOST:PORT[,HOST:PORT...][/TOPIC], with a "
                  "topic of letters, digits, dots, dashes or underscores",
                  brokers_and_topic);

    char problem[PROBLEM_BYTES];
    kafka->settings = api.rd_kafka_conf_new();
    *carrier = (struct carrier){"Kafka", kafka, kafka_send, kafka_close};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (api.rd_kafka_conf_set(kafka->settings, defaults[i][0], defaults[i][1], problem,
                                  sizeof problem) != RD_KAFKA_CONF_OK)
            return fail("librdkafka refuses a setting: %s; install version 1.0 or later", problem);
    /* A topic made by a producer would get the broker's defaults, so only a worker makes it.
     * Before version 1.5, librdkafka refuses this property and cannot be told. */
    api.rd_kafka_conf_set(kafka->settings, "allow.auto.create.topics", "false", NULL, 0);
    if (properties_file)
        read_properties(kafka->settings, properties_file);
    api.rd_kafka_conf_set(kafka->settings, "bootstrap.servers", kafka->brokers, NULL, 0);
    /* The spool is emptied on delivery reports, so they cannot be turned off. */
    api.rd_kafka_conf_set(kafka->settings, "delivery.report.only.error", "false", NULL, 0);
    api.rd_kafka_conf_set_opaque(kafka->settings, kafka);
    api.rd_kafka_conf_set_dr_msg_cb(kafka->settings, on_delivery);
    api.rd_kafka_conf_set_error_cb(kafka->settings, on_error);
    if (!start_producer(kafka, problem))
        die_usage("cannot start a Kafka producer: %s; check --kafka-config", problem);
    return true;
}

#endif
