#include "record/identity.h"

#include "program/clock.h"
#include "record/json.h"
#include "record/uuid.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_LABELS 64
#define LABEL_NAME_BYTES 64
/* Half of a line, which leaves room for every other field at its longest. */
#define LABELS_BYTES ((size_t)RECORD_LINE_BYTES / 2)

static struct text_list experiments;
static const char *origin = "measured";
static const char *vantage;
static const char *run;
static struct text_list labels;

const struct flag identity_flags[] = {
    {"experiment", "NAME", "the experiment that the records belong to (default: default)",
     .list = &experiments, .heading = "Naming the records"},
    {"vantage", "NAME", "where this runs (default: the host's name)", .text = &vantage},
    {"run", "ID", "names this run (default: a new UUID)", .text = &run},
    {"origin", "measured|emulated|relay", "what the network was (default: measured)",
     .text = &origin},
    {"label", "NAME=VALUE", "a label on every record; may be repeated", .list = &labels},
    {0},
};

bool is_experiment_name(const char *name)
{
    size_t length = 0;
    for (; name[length]; length++)
        if (!isalnum((unsigned char)name[length]) && !strchr("._-", name[length]))
            return false;
    return length > 0 && length <= EXPERIMENT_NAME_BYTES && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

bool is_named_experiment(const char *name)
{
    for (size_t i = 0; i < experiments.count; i++)
        if (strcmp(experiments.items[i], name) == 0)
            return true;
    return false;
}

void require_record_text(const char *flag, const char *text)
{
    if (text && strlen(text) > RECORD_TEXT_BYTES)
        die_usage("%s is %zu bytes long; shorten it to %d", flag, strlen(text), RECORD_TEXT_BYTES);
    if (text && !is_plain_text(text))
        die_usage("%s must be UTF-8 without control characters", flag);
}

static void write_label(struct json *json, size_t index)
{
    const char *label = labels.items[index];
    size_t name_bytes = strcspn(label, "=");
    if (name_bytes == 0 || name_bytes > LABEL_NAME_BYTES || !label[name_bytes])
        die_usage("--label \"%s\" must be NAME=VALUE, with a name of 1 to %d bytes", label,
                  LABEL_NAME_BYTES);
    char name[LABEL_NAME_BYTES + 1];
    snprintf(name, sizeof name, "%.*s", (int)name_bytes, label);
    for (size_t earlier = 0; earlier < index; earlier++)
        if (strncmp(labels.items[earlier], label, name_bytes + 1) == 0)
            die_usage("--label %s is given twice; keep one", name);
    const char *value = label + name_bytes + 1;
    require_record_text("--label", name);
    require_record_text("--label", value);
    json_text(json_raw(json, index ? "," : ""), name);
    json_text(json_raw(json, ":"), value);
}

static char *labels_as_json(char text[LABELS_BYTES])
{
    struct json json = {.at = text, .end = text + LABELS_BYTES};
    if (labels.count > MOST_LABELS)
        die_usage("there are %zu labels; keep at most %d", labels.count, MOST_LABELS);
    json_raw(&json, "{");
    for (size_t i = 0; i < labels.count; i++)
        write_label(&json, i);
    json_raw(&json, "}");
    if (json.at == json.end)
        die_usage("the labels take over %zu bytes together; shorten them", LABELS_BYTES);
    return text;
}

char *labels_with(const char *label)
{
    text_list_add(&labels, label);
    char *text = labels_as_json(allocate(LABELS_BYTES));
    labels.count--;
    return text;
}

struct record identity_record(const char *side)
{
    static char host[HOST_NAME_MAX + 1];
    static char new_run[UUID_TEXT_BYTES];
    static char labels_json[LABELS_BYTES];
    if (!experiments.count)
        text_list_add(&experiments, "default");
    for (size_t i = 0; i < experiments.count; i++)
        if (!is_experiment_name(experiments.items[i]))
            die_usage("--experiment \"%s\" must be 1 to %d letters, digits, dots, dashes or "
                      "underscores, and not . or ..",
                      experiments.items[i], EXPERIMENT_NAME_BYTES);
    require_record_text("--vantage", vantage);
    require_record_text("--run", run);
    gethostname(host, sizeof host - 1);
    uuid_v7(wall_clock_us(), new_run);

    struct record record = record_blank();
    record.experiment = experiments.items[strcmp(side, "server") == 0 ? 0 : experiments.count - 1];
    record.vantage = vantage ? vantage : host;
    record.run = run ? run : new_run;
    record.origin = origin;
    record.side = side;
    record.labels_json = labels_as_json(labels_json);
    return record;
}
