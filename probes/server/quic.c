#include "server/quic.h"

#include "wire/quic.h"

#if !HAVE_OPENSSL_3_5

/* --quic is refused, so neither is called. */

bool quic_prepare(const struct chains *chains)
{
    (void)chains;
    return false;
}

bool quic_receive(struct quic_port *port, struct visit **visit, bool *is_new)
{
    (void)port, (void)visit, (void)is_new;
    return false;
}

#else

#include "program/clock.h"
#include "server/udp.h"
#include "wire/failure.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Anyone can open a visit with one datagram from a false address, so their number is bounded. */
#define MOST_VISITS 4096

/* RFC 9000, sections 14.1 and 17.2. */
#define LEAST_INITIAL_BYTES 1200
#define MOST_ID_BYTES 20
#define LONG_HEADER 0x80
#define LONG_HEADER_ID_AT 5
/* The length of the ids that OpenSSL's listener chooses, which a short header does not state. */
#define OWN_ID_BYTES 8

struct connection_id {
    uint8_t length, bytes[MOST_ID_BYTES];
    struct quic_visit *owner; /* NULL while it is not in the tree */
};

struct quic_visit {
    struct visit visit; /* first, so that a pointer to one is a pointer to the other */
    struct quic_port *port;
    struct udp_path path;
    SSL *listener;
    BIO *unanswered; /* a copy of the datagrams that came, until we have sent one */
    struct connection_id clients_choice, own_choice;
    /* The last datagram of a refusal. OpenSSL sends it only once, and it may be lost. */
    uint8_t refusal[DATAGRAM_BYTES];
    size_t refusal_bytes;
};

/* OpenSSL makes a connection in the middle of a call, and asks us about it through its context. */
static _Thread_local struct visit *visit_in_turn;

static int on_connection(SSL_CTX *context, SSL *ssl, void *state)
{
    (void)context, (void)state;
    struct visit *visit = visit_in_turn;
    return visit && !visit->ssl && SSL_set_app_data(ssl, &visit->trace);
}

bool quic_prepare(const struct chains *chains)
{
    SSL_CTX_set_new_pending_conn_cb(chains->contexts[0], on_connection, NULL);
    trace_attach_to_all(chains->contexts[0]);
    return quic_warm_up();
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, 1 + MOST_ID_BYTES);
}

/* Reads the id whose length is at `at`, in a long header. */
static bool read_id(const uint8_t *datagram, size_t bytes, size_t at, struct connection_id *id)
{
    if (at >= bytes || datagram[at] > MOST_ID_BYTES || at + 1 + datagram[at] > bytes)
        return false;
    *id = (struct connection_id){.length = datagram[at]};
    memcpy(id->bytes, datagram + at + 1, id->length);
    return true;
}

static bool read_destination(const uint8_t *datagram, size_t bytes, struct connection_id *id)
{
    if (bytes <= OWN_ID_BYTES)
        return false;
    if (datagram[0] & LONG_HEADER)
        return read_id(datagram, bytes, LONG_HEADER_ID_AT, id);
    *id = (struct connection_id){.length = OWN_ID_BYTES};
    memcpy(id->bytes, datagram + 1, OWN_ID_BYTES);
    return true;
}

static void remember_id(struct quic_visit *quic, struct connection_id *id)
{
    void *const *kept = (void *const *)tsearch(id, &quic->port->by_id, compare_ids);
    id->owner = kept && *kept == id ? quic : NULL;
}

/* The client goes on to use the source id of our first packet. */
static void learn_own_id(struct quic_visit *quic, const uint8_t *datagram, size_t bytes)
{
    struct connection_id destination;
    if (!quic->own_choice.owner && (datagram[0] & LONG_HEADER) &&
        read_destination(datagram, bytes, &destination) &&
        read_id(datagram, bytes, LONG_HEADER_ID_AT + 1 + destination.length, &quic->own_choice))
        remember_id(quic, &quic->own_choice);
}

/* Sends what OpenSSL has queued, and sets the timer. Returns false if none is needed any more. */
static bool flush(struct quic_visit *quic)
{
    uint8_t datagram[DATAGRAM_BYTES];
    for (size_t bytes; (bytes = quic_take(quic->listener, &quic->visit.trace, datagram));) {
        BIO_free(quic->unanswered);
        quic->unanswered = NULL;
        learn_own_id(quic, datagram, bytes);
        if (quic->visit.trace.alert_sent != ABSENT) {
            memcpy(quic->refusal, datagram, bytes);
            quic->refusal_bytes = bytes;
        }
        udp_send(quic->port->listener->udp_socket, datagram, bytes, &quic->path);
    }
    int64_t timer_ns = quic_next_timer_ns(quic->listener);
    struct itimerspec timer = {.it_value = timespec_of(timer_ns == INT64_MAX ? 0 : timer_ns)};
    timerfd_settime(quic->visit.descriptor, TFD_TIMER_ABSTIME, &timer, NULL);
    return timer_ns != INT64_MAX;
}

static SSL *accept_connection(struct quic_visit *quic)
{
    visit_in_turn = &quic->visit;
    SSL *ssl = SSL_accept_connection(quic->listener, SSL_ACCEPT_CONNECTION_NO_BLOCK);
    visit_in_turn = NULL;
    return ssl;
}

/* OpenSSL sends no CONNECTION_CLOSE on a connection that has sent nothing yet, so a client without
 * a group in common would wait for its timeout. This shows the same datagrams to a new listener,
 * and holds the ClientHello until they are acknowledged. The refusal is then sent. */
static void refuse_aloud(struct quic_visit *quic)
{
    struct visit *visit = &quic->visit;
    SSL_free(visit->ssl);
    SSL_free(quic->listener);
    visit->ssl = NULL;
    quic->listener = quic_new_listener(visit->server->quic_chains.contexts[0]);
    uint8_t datagram[DATAGRAM_BYTES];
    for (int bytes;
         quic->listener && (bytes = BIO_read(quic->unanswered, datagram, sizeof datagram)) > 0;)
        quic_give(quic->listener, &visit->trace, datagram, (size_t)bytes);
    visit->trace.holds_hello = true;
    visit->ssl = quic->listener ? accept_connection(quic) : NULL;
    visit->trace.holds_hello = false;
}

static enum need quic_shake_hands(struct visit *visit)
{
    struct quic_visit *quic = (struct quic_visit *)visit;
    if (!visit->ssl)
        visit->ssl = accept_connection(quic);
    /* The datagram was no valid Initial. It may still have earned a Version Negotiation. */
    if (!visit->ssl) {
        flush(quic);
        return NEED_CLOSING;
    }
    int result = SSL_do_handshake(visit->ssl);
    int ssl_error = SSL_get_error(visit->ssl, result);
    bool waits = ssl_error == SSL_ERROR_WANT_READ || ssl_error == SSL_ERROR_WANT_WRITE;
    if (result != 1 && !waits)
        fail_with_quic(&visit->trace, visit->ssl, handshake_stage(&visit->trace, visit->ssl));
    /* What follows a good handshake, such as the ticket, is not among its bytes. */
    bool is_mute = result != 1 && !waits && quic->unanswered;
    if (result != 1 && !is_mute)
        flush(quic);
    if (waits)
        return NEED_INPUT;
    visit_conclude(visit);
    if (is_mute)
        refuse_aloud(quic);
    return visit->ssl ? NEED_NOTHING : NEED_CLOSING;
}

/* Waits for the end. After a failure that is OpenSSL's closing period (RFC 9000, section 10.2),
 * without which a repeated Initial would open a second visit, and be recorded twice. */
static enum need quic_await_end(struct visit *visit, char *bytes, size_t room, size_t *count)
{
    (void)bytes, (void)room, (void)count;
    SSL_handle_events(visit->ssl);
    bool succeeded = visit->record.outcome == OUTCOME_OK;
    /* A browser opens its streams at once. This code tells it to ask again over TCP. */
    if (succeeded && SSL_get_accept_stream_queue_len(visit->ssl))
        quic_close(visit->ssl, H3_VERSION_FALLBACK,
                   "pqmeter-server answers requests over TCP only");
    bool has_timer = flush((struct quic_visit *)visit);
    return quic_is_closed(visit->ssl) && (succeeded || !has_timer) ? NEED_CLOSING : NEED_INPUT;
}

static void quic_leave(struct visit *visit)
{
    struct quic_visit *quic = (struct quic_visit *)visit;
    if (visit->ssl && !quic_is_closed(visit->ssl)) {
        quic_close(visit->ssl, H3_NO_ERROR, NULL);
        flush(quic);
    }
    if (quic->clients_choice.owner)
        tdelete(&quic->clients_choice, &quic->port->by_id, compare_ids);
    if (quic->own_choice.owner)
        tdelete(&quic->own_choice, &quic->port->by_id, compare_ids);
    quic->port->visit_count--;
    SSL_free(visit->ssl);
    SSL_free(quic->listener);
    BIO_free(quic->unanswered);
    close(visit->descriptor);
    free(quic);
}

static const struct server_transport quic_server = {
    .name = "quic",
    .shake_hands = quic_shake_hands,
    .receive = quic_await_end,
    .close = quic_leave,
};

static struct quic_visit *open_visit(struct quic_port *port, const struct udp_path *path,
                                     const struct connection_id *id)
{
    int64_t arrival_ns = monotonic_ns();
    struct quic_visit *quic = calloc(1, sizeof *quic);
    SSL *listener = quic_new_listener(port->server->quic_chains.contexts[0]);
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (!quic || !listener || timer < 0) {
        if (timer >= 0)
            close(timer);
        SSL_free(listener);
        free(quic);
        return NULL;
    }
    visit_init(&quic->visit, port->server, &quic_server, port->listener, &path->client,
               &path->local);
    quic->visit.descriptor = timer;
    quic->visit.first_byte_ns = arrival_ns;
    quic->visit.trace.quic = true;
    quic->port = port;
    quic->path = *path;
    quic->listener = listener;
    quic->unanswered = BIO_new(BIO_s_dgram_mem());
    quic->clients_choice = *id;
    remember_id(quic, &quic->clients_choice);
    port->visit_count++;
    return quic;
}

bool quic_receive(struct quic_port *port, struct visit **visit, bool *is_new)
{
    uint8_t datagram[DATAGRAM_BYTES];
    struct udp_path path;
    struct connection_id id;
    *visit = NULL;
    ssize_t bytes = udp_receive(port->listener->udp_socket, datagram, sizeof datagram, &path);
    if (bytes < 0 || !read_destination(datagram, (size_t)bytes, &id))
        return bytes >= 0;
    struct connection_id *const *known =
        (struct connection_id *const *)tfind(&id, &port->by_id, compare_ids);
    struct quic_visit *quic = known ? (*known)->owner : NULL;
    *is_new = !known && (datagram[0] & LONG_HEADER) && bytes >= LEAST_INITIAL_BYTES &&
              !port->closed && port->visit_count < MOST_VISITS;
    if (*is_new)
        quic = open_visit(port, &path, &id);
    if (quic && quic->refusal_bytes) {
        /* RFC 9000, section 10.2.1, allows the same packet again, within the amplification limit.
         */
        if (3 * (size_t)bytes >= quic->refusal_bytes)
            udp_send(port->listener->udp_socket, quic->refusal, quic->refusal_bytes, &quic->path);
    } else if (quic) {
        quic_give(quic->listener, &quic->visit.trace, datagram, (size_t)bytes);
        if (quic->unanswered)
            BIO_write(quic->unanswered, datagram, (int)bytes);
        *visit = &quic->visit;
    }
    return true;
}

#endif
