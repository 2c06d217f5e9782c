#include "wire/marker.h"

#include "crypto/context.h"
#include "record/json.h"

#include <openssl/evp.h>
#include <stdatomic.h>

#define MARKER_VERSION 1

bool marker_make(struct wire_marker *marker, const struct record *record)
{
    const char *device = record->device ? record->device : "";
    if (strlen(record->arm) > MARKER_ARM_BYTES)
        return fail_usage(
            "with --marker, an arm's name has at most %d bytes; name it: --arm NAME=%s",
            MARKER_ARM_BYTES, record->arm);
    if (strlen(device) > MARKER_DEVICE_BYTES)
        return fail_usage("with --marker, --device has at most %d bytes; shorten it",
                          MARKER_DEVICE_BYTES);
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!EVP_Q_digest(crypto_library, "SHA256", NULL, record->vantage, strlen(record->vantage),
                      digest, NULL))
        return fail("cannot hash the vantage: %s", crypto_error());

    *marker = (struct wire_marker){.version = MARKER_VERSION,
                                   .is_baseline = strcmp(record->arm, record->baseline) == 0};
    memcpy(marker->experiment, record->experiment, strlen(record->experiment));
    memcpy(marker->arm, record->arm, strlen(record->arm));
    memcpy(marker->device, device, strnlen(device, sizeof marker->device));
    memcpy(marker->client, digest, sizeof marker->client);
    return true;
}

bool marker_parse(const uint8_t *bytes, size_t count, struct marker *marker)
{
    *marker = (struct marker){0};
    if (count != sizeof marker->wire)
        return false;
    memcpy(&marker->wire, bytes, count);
    memcpy(marker->experiment, marker->wire.experiment, sizeof marker->wire.experiment);
    memcpy(marker->arm, marker->wire.arm, sizeof marker->wire.arm);
    memcpy(marker->device, marker->wire.device, sizeof marker->wire.device);
    return marker->wire.version == MARKER_VERSION && is_experiment_name(marker->experiment) &&
           marker->arm[0] && is_plain_text(marker->arm) && is_plain_text(marker->device);
}

bool marker_is_welcome(const struct marker *marker)
{
    static atomic_bool has_warned;
    bool is_welcome = is_named_experiment(marker->experiment);
    if (!is_welcome && !atomic_exchange(&has_warned, true))
        warn("ignoring the marker of a probe in the experiment \"%s\"; to record such probes, add "
             "--experiment %s",
             marker->experiment, marker->experiment);
    return is_welcome;
}
