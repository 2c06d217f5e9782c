/* One connection of the probe, and the waiting that all its phases share. */
#pragma once

#include "probe/route.h"
#include "wire/s2n.h"
#include "wire/trace.h"

/* The record's texts point into this, so it must outlive them. */
struct connection {
    const struct probe_settings *settings;
    struct route *route;
    struct record record;
    struct trace trace;
    char address[INET6_ADDRSTRLEN];
    size_t first_address; /* the place, among the host's addresses, from which to try */
    size_t next_address;  /* the place after the one that is connected, or 0 if it is the last */
    int socket;           /* -1 unless it is open */
    SSL *ssl;
    struct s2n_stream s2n; /* in its place, for stack=s2n */
    int64_t start_ns;      /* of the connect */
    int64_t handshake_start_ns;
    int64_t deadline_ns;

    /* What --insecure let pass, for --on-demand: why the chain is not trusted, or NULL, and whether
     * the leaf is for the route's host, or ABSENT without a leaf. */
    const char *distrust;
    int name_matches;
};

/* Waits for the socket. Both return false once the time, or the deadline, has passed. */
MUST_USE bool connection_wait_until(const struct connection *connection, short events,
                                    int64_t until_ns);
MUST_USE bool connection_wait(const struct connection *connection, short events);

void connection_read_tcp_info(struct connection *connection);

/* The longest wait for what a server may or may not send after the handshake. */
int64_t connection_patience_ns(const struct connection *connection);
