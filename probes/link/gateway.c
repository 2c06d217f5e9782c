#include "link/gateway.h"

#include "link/namespaces.h"
#include "link/process.h"
#include "link/shaper.h"
#include "program/stop.h"
#include "wire/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUFFER_BYTES 65536
/* UDP has no end, so the oldest client gives way to a new one. */
#define MOST_UDP_CLIENTS 8192

struct listeners {
    int tcp, udp;
};

struct udp_client {
    union address address;
    int outlet;
};

struct gateway {
    struct listeners inlets;
    size_t udp_clients_ever;
    struct udp_client udp_clients[MOST_UDP_CLIENTS];
    struct pollfd watched[3 + MOST_UDP_CLIENTS];
};

/* Threads read it until the process ends. */
static struct addrinfo *server;

static void find_server(const char *text)
{
    struct endpoint endpoint;
    char port[8];
    bool parsed = endpoint_parse(text, 0, &endpoint);
    snprintf(port, sizeof port, "%u", parsed ? endpoint.port : 0);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (!parsed || getaddrinfo(endpoint.host, port, &hints, &server) != 0)
        die_usage("--forward \"%s\" must be ADDRESS:PORT, or [ADDRESS]:PORT for IPv6", text);
}

/* Inside a link there is nobody else, so every address will do. Outside, only loopback does. */
MUST_USE static bool listen_here(const struct link_settings *settings, struct listeners *inlets)
{
    union address own = {.v4 = {.sin_family = AF_INET}};
    if (!settings->enter)
        own.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else if (settings->ipv6)
        own.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6};
    socklen_t bytes = sizeof own;
    struct listeners made = {.tcp = socket(own.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0),
                             .udp = socket(own.any.sa_family, SOCK_DGRAM, 0)};
    if (made.tcp < 0 || made.udp < 0 || bind(made.tcp, &own.any, bytes) != 0 ||
        listen(made.tcp, SOMAXCONN) != 0 || getsockname(made.tcp, &own.any, &bytes) != 0 ||
        (settings->enter && bind(made.udp, &own.any, bytes) != 0))
        return fail("cannot listen for --forward: %s", strerror(errno));
    printf("{\"port\":%u}\n", address_port(&own));
    fflush(stdout);
    *inlets = made;
    return true;
}

MUST_USE static bool listen_in_link(const struct link_settings *settings, struct listeners *inlets)
{
    struct listeners made;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof made)] = {0};
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    int pair[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 ? fork() : -1;
    if (child < 0)
        return fail("cannot start a process to enter the link: %s", strerror(errno));
    if (child == 0) {
        if (!namespace_enter(settings->enter) || !listen_here(settings, &made))
            _exit(1);
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof made), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &made, sizeof made);
        _exit(sendmsg(pair[1], &message, 0) != 1);
    }
    close(pair[1]);
    if (recvmsg(pair[0], &message, 0) != 1 || message.msg_controllen < CMSG_LEN(sizeof made))
        return fail("got no sockets from inside %s", settings->enter);
    close(pair[0]);
    waitpid(child, NULL, 0);
    memcpy(inlets, CMSG_DATA(rights), sizeof made);
    return true;
}

/* Returns -1 if the server cannot be reached. */
static int reach_server(int type)
{
    int outlet = socket(server->ai_family, type, 0);
    if (outlet >= 0 && connect(outlet, server->ai_addr, server->ai_addrlen) != 0) {
        close(outlet);
        return -1;
    }
    return outlet;
}

/* Reads on after the sink has gone, or closing the source would discard what is on its way there,
 * such as the server's alert. */
static void *pump(void *sockets)
{
    int source = ((int *)sockets)[0], sink = ((int *)sockets)[1], on = 1;
    setsockopt(sink, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    char bytes[BUFFER_BYTES];
    for (ssize_t count; (count = recv(source, bytes, sizeof bytes, 0)) > 0;)
        send(sink, bytes, (size_t)count, MSG_NOSIGNAL);
    shutdown(sink, SHUT_WR);
    return NULL;
}

static void *carry_connection(void *accepted)
{
    int client = *(int *)accepted, outlet = reach_server(SOCK_STREAM);
    int up[] = {client, outlet}, down[] = {outlet, client};
    pthread_t downlink;
    if (outlet >= 0 && pthread_create(&downlink, NULL, pump, down) == 0) {
        pump(up);
        pthread_join(downlink, NULL);
    }
    if (outlet >= 0)
        close(outlet);
    close(client);
    free(accepted);
    return NULL;
}

/* Returns 0, or an error of ours that would otherwise pass for a failure of the server. */
static int accept_connection(int listener)
{
    int client = accept(listener, NULL, NULL);
    if (client < 0)
        return errno == EMFILE || errno == ENFILE ? errno : 0;
    int *accepted = allocate(sizeof *accepted);
    *accepted = client;
    pthread_t thread;
    int error = pthread_create(&thread, NULL, carry_connection, accepted);
    if (error)
        free(accepted);
    return error ? error : pthread_detach(thread);
}

static size_t udp_client_count(const struct gateway *gateway)
{
    size_t ever = gateway->udp_clients_ever;
    return ever < MOST_UDP_CLIENTS ? ever : MOST_UDP_CLIENTS;
}

static int outlet_for(struct gateway *gateway, const union address *address)
{
    for (size_t i = 0; i < udp_client_count(gateway); i++)
        if (address_port(&gateway->udp_clients[i].address) == address_port(address))
            return gateway->udp_clients[i].outlet;
    size_t slot = gateway->udp_clients_ever++ % MOST_UDP_CLIENTS;
    struct udp_client *client = &gateway->udp_clients[slot];
    if (gateway->udp_clients_ever > MOST_UDP_CLIENTS)
        close(client->outlet);
    *client = (struct udp_client){.address = *address, .outlet = reach_server(SOCK_DGRAM)};
    gateway->watched[3 + slot] = (struct pollfd){.fd = client->outlet, .events = POLLIN};
    return client->outlet;
}

static void carry_datagrams(struct gateway *gateway)
{
    char bytes[BUFFER_BYTES];
    union address from = {0};
    socklen_t from_bytes = sizeof from;
    ssize_t count;
    int inlet = gateway->inlets.udp;
    while ((count = recvfrom(inlet, bytes, sizeof bytes, MSG_DONTWAIT, &from.any, &from_bytes)) >
           0) {
        int outlet = outlet_for(gateway, &from);
        if (outlet >= 0)
            send(outlet, bytes, (size_t)count, 0);
    }
    for (size_t i = 0; i < udp_client_count(gateway); i++) {
        const struct udp_client *client = &gateway->udp_clients[i];
        while (gateway->watched[3 + i].revents && client->outlet >= 0 &&
               (count = recv(client->outlet, bytes, sizeof bytes, MSG_DONTWAIT)) > 0)
            sendto(inlet, bytes, (size_t)count, 0, &client->address.any, sizeof client->address);
    }
}

bool run_gateway(const struct link_settings *settings)
{
    find_server(settings->forward);
    if (!end_with_parent(settings))
        return false;
    allow_many_sockets();
    struct gateway *gateway = allocate(sizeof *gateway);
    bool works = (settings->enter ? listen_in_link : listen_here)(settings, &gateway->inlets) &&
                 stop_on_signals();
    gateway->watched[0] = (struct pollfd){.fd = gateway->inlets.tcp, .events = POLLIN};
    gateway->watched[1] = (struct pollfd){.fd = gateway->inlets.udp, .events = POLLIN};
    gateway->watched[2] = (struct pollfd){.fd = stop_descriptor(), .events = POLLIN};
    while (works && !stop_requested()) {
        works = wait_for_events(gateway->watched, 3 + udp_client_count(gateway), NEVER);
        carry_datagrams(gateway);
        int error =
            works && gateway->watched[0].revents ? accept_connection(gateway->inlets.tcp) : 0;
        if (error)
            works = fail("cannot take another connection: %s; make fewer at once", strerror(error));
    }
    free(gateway);
    return works;
}
