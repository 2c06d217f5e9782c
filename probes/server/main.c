/* pqmeter-server: a TLS server to measure against, which can also time handshakes from its side. */
#include "crypto/provider.h"
#include "program/stop.h"
#include "program/thread.h"
#include "server/event_loop.h"
#include "server/quic.h"
#include "server/s2n.h"
#include "server/server.h"

#include <stdlib.h>
#include <string.h>

MUST_USE static bool prepare_tls(struct server *server)
{
    const struct server_settings *settings = server->settings;
    struct extra_chains *extra = &server->extra_chains;
    if (!crypto_start(settings->historical) || !extra_chains_make(extra, settings->extra_chain) ||
        !chains_load(&server->chains, settings, extra, false))
        return false;
    if (strcmp(settings->stack, "s2n") == 0) {
        server->s2n_config = s2n_prepare(&server->chains);
        if (!server->s2n_config)
            return false;
    }
    return !settings->quic || (chains_load(&server->quic_chains, settings, extra, true) &&
                               quic_prepare(&server->quic_chains));
}

int main(int argc, char **argv)
{
    const struct server_settings *settings = server_settings_parse(argc, argv);
    struct server server = {.settings = settings, .listener_count = settings->listen.count};
    if (!prepare_tls(&server))
        exit_failed();
    server.listeners = allocate(server.listener_count * sizeof *server.listeners);
    for (size_t i = 0; i < server.listener_count; i++)
        if (!listener_open(&server.listeners[i], settings->listen.items[i], settings->quic))
            exit_failed();
    allow_many_sockets();
    if (!stop_on_signals() || !recorder_open(&server.recorder, settings, &server.extra_chains))
        exit_failed();

    for (size_t i = 0; i < server.listener_count; i++)
        fprintf(stderr, "listening on %s\n", server.listeners[i].name);
    bool complete = run_in_threads((size_t)settings->threads, run_event_loop, &server);

    complete &= recorder_close(&server.recorder);
    free(server.listeners);
    chains_free(&server.chains);
    chains_free(&server.quic_chains);
    extra_chains_free(&server.extra_chains);
    return complete ? 0 : 1;
}
