#pragma once

#include "wire/endpoint.h"

struct listener {
    int socket;
    int udp_socket;                                  /* on the same port, for QUIC, or -1 */
    char name[INET6_ADDRSTRLEN + sizeof "[]:65535"]; /* with the port that was really bound */
};

/* Binds HOST:PORT and listens, or exits. A name gives its IPv4 address, if it has one. */
struct listener listener_open(const char *text, bool quic);
