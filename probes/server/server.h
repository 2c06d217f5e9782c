/* What every thread of the server shares. It does not change once they start. */
#pragma once

#include "server/chains.h"
#include "server/listener.h"
#include "server/recorder.h"

struct server {
    const struct server_settings *settings;
    struct extra_chains extra_chains;
    struct chains chains, quic_chains; /* the second is empty without --quic */
    struct s2n_config *s2n_config;     /* NULL without --stack s2n */
    struct recorder recorder;
    struct listener *listeners;
    size_t listener_count;
};
