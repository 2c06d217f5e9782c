/* A QUIC server with OpenSSL's defaults, which answers each new client with a Retry. The tests in
 * tests/probes build it. Its arguments are a bound UDP socket's descriptor, a chain and its key. */
#include <openssl/quic.h>
#include <openssl/ssl.h>
#include <stdlib.h>

static int choose_first(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_bytes,
                        const unsigned char *offered, unsigned offered_bytes, void *state)
{
    (void)ssl, (void)offered_bytes, (void)state;
    *chosen = offered + 1;
    *chosen_bytes = offered[0];
    return SSL_TLSEXT_ERR_OK;
}

int main(int argc, char **argv)
{
#if OPENSSL_VERSION_PREREQ(3, 5)
    SSL_CTX *context = SSL_CTX_new(OSSL_QUIC_server_method());
    if (argc != 4 || !SSL_CTX_use_certificate_chain_file(context, argv[2]) ||
        !SSL_CTX_use_PrivateKey_file(context, argv[3], SSL_FILETYPE_PEM))
        return 2;
    SSL_CTX_set_alpn_select_cb(context, choose_first, NULL);
    SSL *listener = SSL_new_listener(context, 0);
    SSL_set_fd(listener, (int)strtol(argv[1], NULL, 10));
    /* Waiting for the next connection also advances the earlier ones. */
    while (SSL_accept_connection(listener, 0))
        continue;
#endif
    return 1;
}
