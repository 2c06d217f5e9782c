/* Hosts, ports and addresses. */
#pragma once

#include "program/message.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define HOST_BYTES 256
#define ENDPOINT_FORMS "HOST:PORT, or [ADDRESS]:PORT for IPv6"

struct endpoint {
    char host[HOST_BYTES]; /* without brackets */
    uint16_t port;
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Reads HOST:PORT or [ADDRESS]:PORT. The port may be left out if default_port is not 0. */
MUST_USE bool endpoint_parse(const char *text, uint16_t default_port, struct endpoint *endpoint);

/* Letters, digits, dots, dashes and underscores, and short enough. */
bool is_host_name(const char *text);

/* 4 or 6 for an IP address, and 0 for anything else. IPv6 may have a zone: fe80::1%eth0. */
int ip_version_of_text(const char *text);

/* Leaves out a name's final dot (RFC 6066, section 3) and an address's zone (RFC 6874, section 4),
 * which mean something on this machine only. */
void host_as_peer_knows_it(const char *host, char bare[HOST_BYTES]);

int address_ip_version(const union address *address);
uint16_t address_port(const union address *address);
void address_text(const union address *address, char text[INET6_ADDRSTRLEN]);

/* Raises the limit on open descriptors as far as this user may. */
void allow_many_sockets(void);
