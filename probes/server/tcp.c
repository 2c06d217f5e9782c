#include "server/tcp.h"

#include "wire/failure.h"
#include "wire/tcp_info.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

static enum need need_of(int ssl_error)
{
    return ssl_error == SSL_ERROR_NONE         ? NEED_NOTHING
           : ssl_error == SSL_ERROR_WANT_READ  ? NEED_INPUT
           : ssl_error == SSL_ERROR_WANT_WRITE ? NEED_ROOM
                                               : NEED_CLOSING;
}

void tcp_set_cork(const struct visit *visit, int on)
{
    setsockopt(visit->descriptor, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

static enum need tcp_shake_hands(struct visit *visit)
{
    /* OpenSSL writes a flight 4 KiB at a time. Uncorked, each piece would end in a short segment,
     * and a large chain would fill the congestion window sooner than it must. */
    bool cork = !visit->trace.finished_sent;
    if (cork)
        tcp_set_cork(visit, 1);
    errno = 0;
    int result = SSL_accept(visit->ssl);
    int error = errno;
    if (cork)
        tcp_set_cork(visit, 0);

    int ssl_error = SSL_get_error(visit->ssl, result);
    enum need need = need_of(ssl_error);
    if (need == NEED_INPUT || need == NEED_ROOM)
        return need;
    /* A client that leaves before its session ticket is written has still shaken hands. */
    bool left_early = ssl_error == SSL_ERROR_SYSCALL && trace_is_complete(&visit->trace);
    if (result != 1 && !left_early)
        fail_with_tls(&visit->trace, visit->ssl, ssl_error, error,
                      handshake_stage(&visit->trace, visit->ssl));
    visit_conclude(visit);
    return need;
}

static enum need tcp_receive(struct visit *visit, char *bytes, size_t room, size_t *count)
{
    return need_of(SSL_get_error(visit->ssl, SSL_read_ex(visit->ssl, bytes, room, count)));
}

static enum need tcp_send(struct visit *visit, const char *bytes, size_t count)
{
    return need_of(SSL_get_error(visit->ssl, SSL_write(visit->ssl, bytes, (int)count)));
}

void tcp_read_counters(struct visit *visit)
{
    tcp_info_read(visit->descriptor, &visit->record);
}

static void tcp_close(struct visit *visit)
{
    if (SSL_is_init_finished(visit->ssl))
        SSL_shutdown(visit->ssl);
    SSL_free(visit->ssl);
    close(visit->descriptor);
    free(visit);
}

static const struct server_transport tcp_server = {
    .name = "tcp",
    .shake_hands = tcp_shake_hands,
    .receive = tcp_receive,
    .send = tcp_send,
    .read_counters = tcp_read_counters,
    .close = tcp_close,
};

void tcp_visit_init(struct visit *visit, const struct server *server,
                    const struct server_transport *transport, const struct listener *listener,
                    int socket, const union address *client)
{
    union address local = {0};
    socklen_t bytes = sizeof local;
    getsockname(socket, &local.any, &bytes);
    visit_init(visit, server, transport, listener, client, &local);
    visit->descriptor = socket;
}

struct visit *tcp_visit_open(const struct server *server, const struct listener *listener,
                             int socket, const union address *client)
{
    struct visit *visit = calloc(1, sizeof *visit);
    SSL *ssl = SSL_new(server->chains.contexts[0]);
    if (!visit || !ssl || !SSL_set_fd(ssl, socket)) {
        SSL_free(ssl);
        free(visit);
        close(socket);
        return NULL;
    }
    tcp_visit_init(visit, server, &tcp_server, listener, socket, client);
    visit->ssl = ssl;
    trace_attach(&visit->trace, ssl);
    return visit;
}
