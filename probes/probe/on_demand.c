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
#include <stdatomic.h>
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
    pthread_mutex_t output_lock;
    SLIST_HEAD(, known_offer) offers; /* guarded by the lock of stdin */
    atomic_bool has_failed;
    bool cannot_write;
};

/* One line, understood. The route points into it. */
struct demand {
    int64_t number;
    struct probe_settings settings;
    struct target target;
    struct route route;
};

/* Returns NULL for an arm that cannot be used. */
static const struct offer *offer_for(struct desk *desk, const char *text)
{
    for (struct known_offer *each = SLIST_FIRST(&desk->offers); each;
         each = SLIST_NEXT(each, others))
        if (strcmp(each->text, text) == 0)
            return &each->offer;
    struct known_offer *known = allocate(sizeof *known);
    known->text = memcpy(allocate(strlen(text) + 1), text, strlen(text));
    SLIST_INSERT_HEAD(&desk->offers, known, others);
    struct offer *offer = &known->offer;
    char problem[ARM_PROBLEM_BYTES];
    if (!arm_parse(text, &offer->arm, problem)) {
        warn_usage("--on-demand: the arm %.200s: %s", text, problem);
        return NULL;
    }
    return offer->arm.transport->prepare(offer, desk->settings, desk->authorities, &desk->identity)
               ? offer
               : NULL;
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
    if (!desk->cannot_write && !write_fully(STDOUT_FILENO, line, (size_t)(json.at - line))) {
        warn("cannot write to standard output: %s", strerror(errno));
        desk->has_failed = desk->cannot_write = true;
    }
    pthread_mutex_unlock(&desk->output_lock);
    free(line);
}

MUST_USE static bool parse_demand(struct desk *desk, char *line, struct demand *demand)
{
    char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, "\t\n");
    demand->settings = *desk->settings;
    struct endpoint address;
    if (!fields[4] || !parse_count(fields[0], &demand->number) ||
        target_parse(fields[1], &demand->target) || !endpoint_parse(fields[2], 0, &address) ||
        !parse_duration(fields[3], &demand->settings.timeout_ns))
        return fail_usage(
            "--on-demand: a line must be NUMBER, TARGET, ADDRESS:PORT, TIMEOUT and ARM, "
            "joined by tabs");
    const struct offer *offer = offer_for(desk, fields[4]);
    if (!offer ||
        !route_init(&demand->route, &demand->settings, offer, &demand->target, &desk->identity, 0))
        return false;
    demand->route.endpoint = address;
    return true;
}

/* A line is checked inside the lock, so that after a wrong one no thread waits for more input. */
static bool next_demand(struct desk *desk, char line[DEMAND_BYTES], struct demand *demand)
{
    flockfile(stdin);
    bool has_line = !desk->has_failed && fgets(line, DEMAND_BYTES, stdin);
    bool is_right = has_line && parse_demand(desk, line, demand);
    if (has_line && !is_right)
        desk->has_failed = true;
    funlockfile(stdin);
    return is_right;
}

static bool answer_lines(void *state)
{
    struct desk *desk = state;
    char line[DEMAND_BYTES];
    for (struct demand demand; next_demand(desk, line, &demand);) {
        struct connection connection;
        measure_connection(&demand.settings, &demand.route, false, &connection);
        write_answer(desk, demand.number, &connection);
        free(connection.trace.chain);
        route_free(&demand.route);
    }
    return !desk->has_failed;
}

bool serve_demands(const struct probe_settings *settings)
{
    if (settings->marker)
        return fail_usage("--on-demand belongs to no experiment; leave out --marker");
    struct desk desk = {.settings = settings,
                        .identity = probe_identity(settings),
                        .authorities = tls_load_authorities("--ca", settings->ca),
                        .output_lock = PTHREAD_MUTEX_INITIALIZER};
    allow_many_sockets();
    signal(SIGPIPE, SIG_IGN);
    bool served =
        desk.authorities && run_in_threads((size_t)settings->concurrency, answer_lines, &desk);
    for (struct known_offer *known; (known = SLIST_FIRST(&desk.offers));) {
        SLIST_REMOVE_HEAD(&desk.offers, others);
        offer_free(&known->offer);
        free(known->text);
        free(known);
    }
    X509_STORE_free(desk.authorities);
    return served;
}
