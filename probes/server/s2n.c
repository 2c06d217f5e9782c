#include "server/s2n.h"

#include "server/tcp.h"
#include "wire/failure.h"
#include "wire/s2n.h"

#include <openssl/pem.h>
#include <stdlib.h>
#include <unistd.h>

struct s2n_visit {
    struct visit visit; /* first, so that a pointer to one is a pointer to the other */
    struct s2n_stream stream;
};

static const char *text_of(BIO *memory)
{
    char *text;
    BIO_write(memory, "", 1);
    BIO_get_mem_data(memory, &text);
    return text;
}

/* OpenSSL has read and checked the files already, and writes them again for s2n. */
struct s2n_config *s2n_prepare(const struct chains *chains)
{
    SSL_CTX *context = chains->contexts[0];
    EVP_PKEY *key = SSL_CTX_get0_privatekey(context);
    if (!EVP_PKEY_is_a(key, "RSA")) {
        warn_usage("--stack s2n needs an RSA key; make one with `pqmeter-certs --leaf RSA-2048`");
        return NULL;
    }
    if (!s2n_load(chains->settings->historical))
        return NULL;
    STACK_OF(X509) *intermediates = NULL;
    SSL_CTX_get0_chain_certs(context, (void *)&intermediates);
    BIO *chain_pem = BIO_new(BIO_s_mem()), *key_pem = BIO_new(BIO_s_mem());
    if (!chain_pem || !key_pem)
        die("out of memory, setting up s2n");
    PEM_write_bio_X509(chain_pem, SSL_CTX_get0_certificate(context));
    for (int i = 0; i < sk_X509_num(intermediates); i++)
        PEM_write_bio_X509(chain_pem, sk_X509_value(intermediates, i));
    PEM_write_bio_PrivateKey(key_pem, key, NULL, NULL, 0, NULL, NULL);
    struct s2n_config *config =
        s2n->server_config(S2N_SERVER_POLICY, text_of(chain_pem), text_of(key_pem));
    if (!config)
        warn_usage("s2n cannot use --cert %s: %s", chains->settings->certs.items[0], s2n->error());
    BIO_free(chain_pem);
    BIO_free(key_pem);
    return config;
}

static struct s2n_stream *stream_of(struct visit *visit)
{
    return &((struct s2n_visit *)visit)->stream;
}

static enum need need_of(enum module_status status)
{
    return status == MODULE_DONE          ? NEED_NOTHING
           : status == MODULE_WANTS_INPUT ? NEED_INPUT
           : status == MODULE_WANTS_ROOM  ? NEED_ROOM
                                          : NEED_CLOSING;
}

static enum need s2n_shake_hands(struct visit *visit)
{
    /* s2n writes each message by itself. */
    tcp_set_cork(visit, 1);
    enum module_status status = s2n_stream_negotiate(stream_of(visit));
    tcp_set_cork(visit, 0);
    enum need need = need_of(status);
    if (need == NEED_INPUT || need == NEED_ROOM)
        return need;
    if (need == NEED_CLOSING)
        fail_with_s2n(stream_of(visit), status, handshake_stage(&visit->trace, NULL));
    /* TLS 1.2 has no key share by which to name the client's arm. */
    visit->record.offered_group = visit->record.negotiated_group;
    visit_conclude(visit);
    return need;
}

static enum need s2n_receive(struct visit *visit, char *bytes, size_t room, size_t *count)
{
    struct module_result result = s2n->receive(stream_of(visit)->connection, bytes, room);
    *count = result.count;
    return need_of(result.status);
}

static enum need s2n_send_all(struct visit *visit, const char *bytes, size_t count)
{
    return need_of(s2n_stream_send(stream_of(visit), bytes, count));
}

static void s2n_leave(struct visit *visit)
{
    s2n_stream_close(stream_of(visit));
    close(visit->descriptor);
    free(visit);
}

static const struct server_transport s2n_server = {
    .name = "tcp",
    .shake_hands = s2n_shake_hands,
    .receive = s2n_receive,
    .send = s2n_send_all,
    .read_counters = tcp_read_counters,
    .close = s2n_leave,
};

struct visit *s2n_visit_open(const struct server *server, const struct listener *listener,
                             int socket, const union address *client)
{
    struct s2n_visit *own = calloc(1, sizeof *own);
    if (!own) {
        close(socket);
        return NULL;
    }
    tcp_visit_init(&own->visit, server, &s2n_server, listener, socket, client);
    own->stream.socket = socket;
    if (s2n_stream_open(&own->stream, server->s2n_config, &own->visit.trace, NULL, false))
        return &own->visit;
    s2n_leave(&own->visit);
    return NULL;
}
