/* Takes frames in, and gives each connection out once, when its handshake has ended. */
#pragma once

#include "tap/table.h"

#define MOST_PORTS 64
#define HTTPS_PORT 443

struct watcher_options {
    uint16_t ports[MOST_PORTS]; /* the servers' ports; with none, any port that has a ClientHello */
    size_t port_count;
    int64_t timeout_ns;
    size_t memory_bytes;
    /* Told of each connection that succeeded or failed. */
    void (*concluded)(void *context, const struct connection *connection);
    void *context;
};

/* The connections that gave no record. */
struct omissions {
    int64_t missed, unfinished, proxied, crowded_out;
    int64_t cut_packets;
};

struct watcher {
    struct watcher_options options;
    struct table table;
    struct omissions omissions;
    int64_t now_ns;
    int64_t lost_packets_ns; /* when the capture last lost any */
};

/* The watcher must not move afterwards. */
void watcher_open(struct watcher *watcher, const struct watcher_options *options);

void watcher_read(struct watcher *watcher, const struct frame *frame);

/* Moves the clock on, and ends the handshakes that have taken too long. */
void watcher_advance(struct watcher *watcher, int64_t unix_ns);

/* Ends every connection. A handshake that outlasts the capture is no failure. */
void watcher_close(struct watcher *watcher);
