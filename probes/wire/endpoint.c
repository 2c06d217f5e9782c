#include "wire/endpoint.h"

#include "program/quantity.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

bool is_host_name(const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        if (!isalnum((unsigned char)text[length]) && !strchr("._-", text[length]))
            return false;
    return length > 0 && length < HOST_BYTES;
}

int ip_version_of_text(const char *text)
{
    struct in6_addr bytes;
    if (inet_pton(AF_INET, text, &bytes) == 1)
        return 4;
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(text, "%");
    if (length >= sizeof address || (text[length] && !is_host_name(text + length + 1)))
        return 0;
    snprintf(address, sizeof address, "%.*s", (int)length, text);
    return inet_pton(AF_INET6, address, &bytes) == 1 ? 6 : 0;
}

void host_as_peer_knows_it(const char *host, char bare[HOST_BYTES])
{
    size_t length = strcspn(host, "%");
    if (length > 1 && host[length - 1] == '.')
        length--;
    snprintf(bare, HOST_BYTES, "%.*s", (int)length, host);
}

bool endpoint_parse(const char *text, uint16_t default_port, struct endpoint *endpoint)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t host_bytes = strcspn(host, bracketed ? "]" : ":");
    if (host_bytes >= HOST_BYTES || (bracketed && !host[host_bytes]))
        return false;
    snprintf(endpoint->host, HOST_BYTES, "%.*s", (int)host_bytes, host);
    if (bracketed ? ip_version_of_text(endpoint->host) != 6 : !is_host_name(endpoint->host))
        return false;

    const char *rest = host + host_bytes + bracketed;
    int64_t port = default_port;
    if (*rest ? *rest != ':' || !parse_count(rest + 1, &port) || port > UINT16_MAX : !default_port)
        return false;
    endpoint->port = (uint16_t)port;
    return true;
}

int address_ip_version(const union address *address)
{
    return address->any.sa_family == AF_INET6 ? 6 : 4;
}

uint16_t address_port(const union address *address)
{
    return ntohs(address_ip_version(address) == 6 ? address->v6.sin6_port : address->v4.sin_port);
}

void address_text(const union address *address, char text[INET6_ADDRSTRLEN])
{
    if (address_ip_version(address) == 6)
        inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
}

void allow_many_sockets(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
