#pragma once

#include "program/message.h"
#include "wire/endpoint.h"

struct listener {
    int socket;
    int udp_socket;                                  /* on the same port, for QUIC, or -1 */
    char name[INET6_ADDRSTRLEN + sizeof "[]:65535"]; /* with the port that was really bound */
};

/* Binds HOST:PORT and listens. A name gives its IPv4 address, if it has one. */
MUST_USE bool listener_open(struct listener *listener, const char *text, bool quic);
