/* pqmeter-tap: records another server's handshakes from their packets. */
#include "crypto/provider.h"
#include "program/stop.h"
#include "tap/capture.h"
#include "tap/privileges.h"
#include "tap/quic_keys.h"
#include "tap/recording.h"

#include <inttypes.h>
#include <string.h>

static void tell(int64_t count, const char *what)
{
    if (count)
        warn("%s: %" PRId64, what, count);
}

static void tell_omissions(const struct omissions *omissions, int64_t written)
{
    tell(omissions->missed, "handshakes left out because the capture lacks some of their packets");
    if (omissions->missed || !written)
        tell(omissions->cut_packets,
             "packets of which the capture kept only the start (capture whole ones: tcpdump -s 0)");
    tell(omissions->unfinished, "handshakes left out because they outlasted the capture");
    tell(omissions->crowded_out, "handshakes left out for lack of memory (raise --memory)");
    tell(omissions->proxied, "connections left out because they come from a proxy, with a PROXY "
                             "header (run the tap in front of that proxy)");
    if (!written)
        warn("no handshake was recorded; the tap must see both directions of new connections to "
             "the server's port");
}

int main(int argc, char **argv)
{
    static struct recording recording;
    static struct watcher watcher;
    const struct tap_settings *settings = tap_settings_parse(argc, argv);
    if (!crypto_start(NULL) || !initial_keys_start() || !recording_open(&recording, settings))
        exit_failed();
    struct capture *capture = capture_open(settings);
    if (!capture || !stop_on_signals())
        exit_failed();
    if (!(settings->file ? output_open(&recording.output, "-", WAIT_FOR_ROOM)
                         : open_output_and_drop_privileges(&recording.output, settings->user)))
        exit_failed();

    struct watcher_options options = {.port_count = settings->port_count,
                                      .timeout_ns = settings->timeout_ns,
                                      .memory_bytes = (size_t)settings->memory_bytes,
                                      .concluded = recording_write,
                                      .context = &recording};
    memcpy(options.ports, settings->ports, sizeof options.ports);
    watcher_open(&watcher, &options);
    if (settings->interface)
        fprintf(stderr, "listening on %s\n", settings->interface);
    bool complete = capture_run(capture, &watcher);
    watcher_close(&watcher);

    tell_omissions(&watcher.omissions, recording.written);
    complete &= output_close(recording.output);
    recording_close(&recording);
    return complete ? 0 : 1;
}
