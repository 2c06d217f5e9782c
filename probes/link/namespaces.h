/* The namespaces: one for each end, and one between them, where the forwarder lives.
 *
 *   client [link0] ---- [client] forwarder [server] ---- [link0] server
 *
 * They have no names and no mounts, so the kernel removes them with their last process. The devices
 * are veth pairs, which unlike TUN need no access to a file in /dev. */
#pragma once

#include "link/settings.h"
#include "program/message.h"

#define CLIENT_PORT "client"
#define SERVER_PORT "server"

struct namespaces {
    bool unprivileged;  /* they are inside a new user namespace */
    int client, server; /* descriptors */
    const char *server_address;
};

/* Makes them, and leaves this process in the middle one. Exits if that is not permitted. */
struct namespaces namespaces_make(const struct link_settings *settings);

/* Moves this process to an end of a running link. */
MUST_USE bool namespace_enter(const char *path);

/* Exits with EXIT_NO_NAMESPACES if `error` is not 0. `step` completes "cannot ...". */
void require_step(int error, const char *step);
