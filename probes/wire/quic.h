/* What the probe and the server share of QUIC. OpenSSL gets no socket: every datagram passes
 * through these functions, so that it is counted once, for the right connection, and so that a
 * socket's errors stay ours. It all needs OpenSSL 3.5. */
#pragma once

#include "crypto/context.h"
#include "program/message.h"
#include "wire/trace.h"

#if HAVE_OPENSSL_3_5

/* The most that an Ethernet packet holds, and that OpenSSL reads. */
#define DATAGRAM_BYTES 1500

/* The ALPN list, as it is on the wire. */
#define QUIC_ALPN ((const unsigned char *)"\2h3")
#define QUIC_ALPN_BYTES 3

/* RFC 9114, section 8.1. */
#define H3_NO_ERROR 0x100
#define H3_VERSION_FALLBACK 0x110

/* Lets a server's context accept ALPN h3. */
void quic_accept_h3(SSL_CTX *context);

/* These return NULL when out of memory. A listener never sends a Retry, which costs a round trip.
 */
SSL *quic_new_listener(SSL_CTX *context);
MUST_USE bool quic_prepare_client(SSL *ssl);

/* `end` is a client's connection, or a listener. A datagram that arrived is handled at the next
 * call into OpenSSL. quic_take returns the length of the next one to send, or 0. */
void quic_give(SSL *end, struct trace *trace, const uint8_t *datagram, size_t bytes);
size_t quic_take(SSL *end, struct trace *trace, uint8_t datagram[DATAGRAM_BYTES]);

/* The monotonic time at which OpenSSL wants to be called again, or INT64_MAX. */
int64_t quic_next_timer_ns(SSL *end);

/* Whether either side has closed the connection. */
bool quic_is_closed(SSL *ssl);

/* Queues the close, with one of HTTP/3's codes, and does not wait for an answer. */
void quic_close(SSL *ssl, uint64_t code, const char *reason);

/* Fails the record with the reason for which the connection was closed. Returns false. */
bool fail_with_quic(struct trace *trace, SSL *ssl, const char *during);

/* As tls_warm_up does, for what QUIC adds. */
MUST_USE bool quic_warm_up(void);

#endif
