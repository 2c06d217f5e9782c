/* Datagrams on a listening socket, with the addresses at both ends. */
#pragma once

#include "wire/endpoint.h"

#include <sys/types.h>

struct udp_path {
    union address client, local;
};

/* Returns the datagram's length, or -1 if there is none. */
ssize_t udp_receive(int socket, uint8_t *datagram, size_t room, struct udp_path *path);

/* A datagram that cannot be sent is lost, as it could be further on. */
void udp_send(int socket, const uint8_t *datagram, size_t bytes, const struct udp_path *path);
