/* Follows the TLS records of a TCP connection to the end of its handshake, without any key. */
#pragma once

#include "tap/handshake.h"

#define TLS_HEADER_BYTES 5

/* One sender's place among its records. */
struct record_reader {
    int64_t offset;
    uint8_t header[TLS_HEADER_BYTES];
    size_t header_bytes, body_bytes; /* how much of the present record has come */
    uint8_t alert[2];
    bool changed_cipher; /* before TLS 1.3, what follows a ChangeCipherSpec is encrypted */
    bool finished;
};

/* All zeros is a connection on which nothing has been sent. */
struct tls_records {
    struct record_reader readers[SENDERS];
    int64_t server_hello_end; /* an offset in the server's bytes */
    int64_t finished_ns;      /* of the client's Finished, or of the best sign of it so far */
    int flight_records;       /* how many encrypted records the client's last flight has had */
    bool sent_more_than_finished, client_is_closing, server_has_answered;
    bool is_proxied;
};

/* The segment that brought some bytes, or that let them be read at last. */
struct arrival {
    enum sender sender;
    int64_t unix_ns;
    int64_t acknowledged; /* how many of the other side's bytes its sender had by then */
};

/* Whether these bytes look like the start of a record that holds a ClientHello. */
bool starts_client_hello(const uint8_t *bytes, size_t count);

void tls_records_read(struct tls_records *records, struct handshake *handshake,
                      const struct arrival *arrival, const uint8_t *bytes, size_t count);

/* Whether the client's Finished has passed. The server may still refuse a client's certificate. */
bool tls_records_have_finished(const struct tls_records *records,
                               const struct handshake *handshake);

/* Whether it has finished, and nothing that follows can change that. */
bool tls_records_are_settled(const struct tls_records *records, const struct handshake *handshake);
