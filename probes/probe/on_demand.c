#include "probe/on_demand.h"

#include "crypto/tls.h"
#include "output/spool.h"
#include "probe/measure.h"
#include "probe/transport.h"
#include "program/quantity.h"
#include "program/thread.h"
#include "record/json.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define DEMAND_BYTES 2048
#define ANSWER_BYTES (RECORD_LINE_BYTES + 512)

/* A context takes longer to make than a handshake, and a scan asks for few different arms. */
struct known_offer {
    SLIST_ENTRY(known_offer) others;
    char *text;
    struct offer offer;
};

struct desk {
    const struct probe_settings *settings;
    struct record identity;
    X509_STORE *authorities;
    pthread_mutex_t offers_lock, output_lock;
    SLIST_HEAD(, known_offer) offers;
};

static const struct offer *offer_for(struct desk *desk, const char *text)
{
    pthread_mutex_lock(&desk->offers_lock);
    struct known_offer *known = SLIST_FIRST(&desk->offers);
    while (known && strcmp(known->text, text) != 0)
        known = SLIST_NEXT(known, others);
    if (!known) {
        char problem[ARM_PROBLEM_BYTES];
        known = allocate(sizeof *known);
        if (!arm_parse(text, &known->offer.arm, problem))
            die_usage("--on-demand: the arm %.200s: %s", text, problem);
        known->text = memcpy(allocate(strlen(text) + 1), text, strlen(text));
        known->offer.arm.transport->prepare(&known->offer, desk->settings, desk->authorities,
                                            &desk->identity);
        SLIST_INSERT_HEAD(&desk->offers, known, others);
    }
    pthread_mutex_unlock(&desk->offers_lock);
    return &known->offer;
}

static void write_answer(struct desk *desk, int64_t number, const struct connection *connection)
{
    const struct trace *trace = &connection->trace;
    size_t room = ANSWER_BYTES + 2 * trace->chain_bytes;
    char *line = allocate(room);
    struct json json = {.at = line, .end = line + room};
    json_count(json_raw(&json, "{\"number\":"), number);
    json_text(json_raw(&json, ",\"distrust\":"), connection->distrust);
    json_flag(json_raw(&json, ",\"name_matches\":"), connection->name_matches);
    json_flag(json_raw(&json, ",\"certificate_requested\":"), trace->certificate_requested);
    json_flag(json_raw(&json, ",\"finished\":"), trace->finished_sent);
    json_count(json_raw(&json, ",\"first_hello_bytes\":"), trace->first_hello_bytes);
    json_raw(&json, ",\"chain\":\"");
    json.at += EVP_EncodeBlock((unsigned char *)json.at, trace->chain, (int)trace->chain_bytes);
    json_raw(&json, "\",\"record\":");
    json.at += record_format(&connection->record, json.at) - strlen("\n");
    json_raw(&json, "}\n");
    pthread_mutex_lock(&desk->output_lock);
    if (!write_fully(STDOUT_FILENO, line, (size_t)(json.at - line)))
        die("cannot write to standard output: %s", strerror(errno));
    pthread_mutex_unlock(&desk->output_lock);
    free(line);
}

static void answer(struct desk *desk, char *line)
{
    char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, "\t\n");
    struct probe_settings settings = *desk->settings;
    struct target target;
    struct endpoint address;
    int64_t number;
    if (!fields[4] || !parse_count(fields[0], &number) || target_parse(fields[1], &target) ||
        !endpoint_parse(fields[2], 0, &address) || !parse_duration(fields[3], &settings.timeout_ns))
        die_usage("--on-demand: a line must be NUMBER, TARGET, ADDRESS:PORT, TIMEOUT and ARM, "
                  "joined by tabs");
    struct route route;
    struct connection connection;
    route_init(&route, &settings, offer_for(desk, fields[4]), &target, &desk->identity, 0);
    route.endpoint = address;
    measure_connection(&settings, &route, false, &connection);
    write_answer(desk, number, &connection);
    free(connection.trace.chain);
    route_free(&route);
}

/* fgets locks the stream, so each line goes whole to one thread. */
static void *answer_lines(void *desk)
{
    char line[DEMAND_BYTES];
    while (fgets(line, sizeof line, stdin))
        answer(desk, line);
    return NULL;
}

void serve_demands(const struct probe_settings *settings)
{
    if (settings->marker)
        die_usage("--on-demand belongs to no experiment; leave out --marker");
    struct desk desk = {.settings = settings,
                        .identity = probe_identity(settings),
                        .authorities = tls_load_authorities("--ca", settings->ca),
                        .offers_lock = PTHREAD_MUTEX_INITIALIZER,
                        .output_lock = PTHREAD_MUTEX_INITIALIZER};
    allow_many_sockets();
    signal(SIGPIPE, SIG_IGN);
    run_in_threads((size_t)settings->concurrency, answer_lines, &desk);
    for (struct known_offer *known; (known = SLIST_FIRST(&desk.offers));) {
        SLIST_REMOVE_HEAD(&desk.offers, others);
        offer_free(&known->offer);
        free(known->text);
        free(known);
    }
    X509_STORE_free(desk.authorities);
}
