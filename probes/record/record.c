#include "record/record.h"

#include "record/json.h"
#include "record/uuid.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const outcome_names[] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_DNS] = "dns",
    [OUTCOME_UNREACHABLE] = "unreachable",
    [OUTCOME_REFUSED] = "refused",
    [OUTCOME_TIMEOUT] = "timeout",
    [OUTCOME_RESET] = "reset",
    [OUTCOME_CLOSED] = "closed",
    [OUTCOME_ALERT] = "alert",
    [OUTCOME_CERTIFICATE] = "certificate",
    [OUTCOME_TOO_LARGE] = "too_large",
    [OUTCOME_PROTOCOL] = "protocol",
    [OUTCOME_HTTP] = "http",
    [OUTCOME_OTHER] = "other",
    [OUTCOME_LOCAL] = "local",
};

#define BLANK_TEXT(name) .name = NULL,
#define BLANK_NUMBER(name) .name = ABSENT,
#define BLANK_DURATION(name) .name##_ns = ABSENT,

struct record record_blank(void)
{
    return (struct record){.sample_rate_json = "1",
                           .labels_json = "{}",
                           RECORD_FIELDS(BLANK_TEXT, BLANK_NUMBER, BLANK_DURATION, BLANK_NUMBER)};
}

bool record_fail(struct record *record, enum outcome outcome, const char *format, ...)
{
    if (record->outcome != OUTCOME_OK)
        return false;
    record->outcome = outcome;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(record->error, sizeof record->error, format, arguments);
    va_end(arguments);
    return false;
}

/* Writes the name of a field that is not the first, and gives the writer for its value. */
#define FIELD(name) json_raw(&json, ",\"" name "\":")
#define WRITE_TEXT(name) json_text(FIELD(#name), record->name);
#define WRITE_COUNT(name) json_count(FIELD(#name), record->name);
#define WRITE_DURATION(name) json_thousandths(FIELD(#name "_us"), record->name##_ns);
#define WRITE_FLAG(name) json_flag(FIELD(#name), record->name);

size_t record_format(const struct record *record, char line[RECORD_LINE_BYTES])
{
    struct json json = {.at = line, .end = line + RECORD_LINE_BYTES};
    char id[UUID_TEXT_BYTES];
    if (!record->id)
        uuid_v7(record->start_unix_us, id);

    json_raw(&json, "{\"v\":1");
    json_text(FIELD("id"), record->id ? record->id : id);
    json_time(FIELD("ts"), record->start_unix_us);
    RECORD_FIELDS(WRITE_TEXT, WRITE_COUNT, WRITE_DURATION, WRITE_FLAG)
    json_text(FIELD("outcome"), outcome_names[record->outcome]);
    json_text(FIELD("error"), record->error[0] ? record->error : NULL);
    json_raw(FIELD("sample_rate"), record->sample_rate_json);
    json_raw(FIELD("probe_version"), "\"" PQMETER_VERSION "\"");
    json_raw(FIELD("labels"), record->labels_json);
    json_raw(&json, "}\n");
    return (size_t)(json.at - line);
}
