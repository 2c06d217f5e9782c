#include "server/recorder.h"

#include "crypto/random.h"
#include "server/geoip.h"
#include "server/user_agent.h"

#include <stdlib.h>
#include <string.h>

bool recorder_open(struct recorder *recorder, const struct server_settings *settings,
                   const struct extra_chains *extra)
{
    recorder->everyone = strcmp(settings->record, "all") == 0;
    recorder->sample_rate = settings->sample_rate;
    snprintf(recorder->sample_rate_json, sizeof recorder->sample_rate_json, "%.12g",
             settings->sample_rate);
    recorder->blank = identity_record("server");
    recorder->blank.sample_rate_json = recorder->sample_rate_json;
    recorder->smallest_extra_chain = extra->sizes[0].arm;
    if (recorder->everyone || extra->count)
        recorder->visitor_labels_json =
            labels_with(extra->count ? "assigned=server" : "assigned=false");
    if (!geoip_open(&settings->geoip) || !output_open(&recorder->output, NULL, DROP_RECORD))
        return false;
    if (recorder->output)
        return hash_key_load(&recorder->key, settings->hash_key);
    if (recorder->everyone || extra->count || settings->sample_rate < 1 || settings->geoip.count)
        return fail_usage(
            "--record, --extra-chain, --sample and --geoip need somewhere to write: add "
            "--output -");
    return true;
}

bool recorder_close(struct recorder *recorder)
{
    free(recorder->visitor_labels_json);
    hash_key_free(&recorder->key);
    return output_close(recorder->output);
}

static const char *arm_of_visitor(const struct trace *trace)
{
    if (!trace->has_hello)
        return "unknown";
    return trace->record->offered_group ? trace->record->offered_group : "no_key_share";
}

const char *arm_shown(const struct trace *trace)
{
    bool has_marker = trace->has_hello && trace->hello.has_marker;
    return has_marker ? trace->hello.marker.arm : arm_of_visitor(trace);
}

void recorder_write(const struct recorder *recorder, const struct trace *trace,
                    const union address *client, const char *user_agent)
{
    if (!recorder->output)
        return;
    const struct marker *marker = &trace->hello.marker;
    bool marked = trace->has_hello && trace->hello.has_marker && marker_is_welcome(marker);
    /* Without a ClientHello it may have been a probe whose hello was lost, so it is kept. */
    bool wanted = marked || !trace->has_hello || recorder->everyone;
    if (!wanted || random_fraction() >= recorder->sample_rate)
        return;

    struct record record = *trace->record;
    char pseudonym[PSEUDONYM_TEXT_BYTES], subnet[PSEUDONYM_TEXT_BYTES];
    if (marked) {
        record.experiment = marker->experiment;
        record.arm = marker->arm;
        record.baseline = marker->wire.is_baseline ? marker->arm : NULL;
        record.device = marker->device[0] ? marker->device : NULL;
        record.client = pseudonym_of_probe(&recorder->key, marker->wire.client,
                                           sizeof marker->wire.client, pseudonym);
    } else {
        record.arm = arm_of_visitor(trace);
        record.client = pseudonym_of_visitor(&recorder->key, client, user_agent, pseudonym);
    }
    if (trace->extra_chain) {
        record.arm = trace->extra_chain->arm;
        record.baseline = recorder->smallest_extra_chain;
    }
    if (trace->extra_chain || (!marked && trace->has_hello))
        record.labels_json = recorder->visitor_labels_json;
    struct place place = geoip_find(client);
    record.subnet = pseudonym_of_subnet(&recorder->key, client, subnet);
    record.os = os_of_user_agent(user_agent);
    record.country = place.country[0] ? place.country : NULL;
    record.asn = place.asn;
    record.ip_version = address_ip_version(client);
    output_write(recorder->output, &record);
}
