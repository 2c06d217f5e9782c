/* TLS 1.3 encrypts the client's Finished and most alerts, but their sizes give them away: an
 * encrypted record holds its content, one byte for its type, and the cipher's tag (RFC 8446,
 * section 5.2). */
#include "tap/tls_records.h"

#include "tap/packet.h"

#include <openssl/ssl.h>
#include <string.h>

#define SEALED(content_bytes) ((content_bytes) + 1 + 16)
#define SEALED_ALERT SEALED(2)
#define SEALED_END_OF_EARLY_DATA SEALED(4)
#define SEALED_FINISHED_SHA256 SEALED(4 + 32)
#define SEALED_FINISHED_SHA384 SEALED(4 + 48)
/* Certificate, CertificateVerify and Finished, with room for a chain that takes several records. */
#define MOST_FLIGHT_RECORDS 6

bool starts_client_hello(const uint8_t *bytes, size_t count)
{
    /* The record's type and version, the message's type, and the version in the message. */
    return count > 10 && bytes[0] == SSL3_RT_HANDSHAKE && bytes[1] == 3 && bytes[2] <= 4 &&
           bytes[5] == SSL3_MT_CLIENT_HELLO && bytes[6] == 0 && bytes[9] == 3 && bytes[10] <= 3;
}

static bool is_before_tls13(const struct handshake *handshake)
{
    return handshake->has_server_hello && handshake->version != TLS1_3_VERSION;
}

static void on_sealed_client_record(struct tls_records *records, struct handshake *handshake,
                                    const struct arrival *arrival, size_t bytes)
{
    struct record_reader *reader = &records->readers[CLIENT];
    /* Early data was sent before the ServerHello arrived, however late it passes the tap. */
    if (handshake->hello.has_early_data &&
        (!handshake->has_server_hello || arrival->acknowledged < records->server_hello_end ||
         bytes == SEALED_END_OF_EARLY_DATA))
        return;
    bool is_finished = bytes == SEALED_FINISHED_SHA256 || bytes == SEALED_FINISHED_SHA384;
    /* A client's kernel may acknowledge the ServerHello before the client has read it. What passed
     * for a certificate was then early data, since a resumed handshake has none. */
    if (is_finished && handshake->hello.has_early_data && handshake->record.resumed == true)
        records->flight_records = 0;
    bool is_first = records->flight_records++ == 0;
    if (bytes == SEALED_ALERT && is_first) {
        handshake_alert(handshake, CLIENT, ABSENT);
        return;
    }
    records->client_is_closing |= bytes == SEALED_ALERT;
    if (is_first) {
        records->sent_more_than_finished = !is_finished;
        handshake->record.handshake_bytes_sent = arrival->acknowledged;
    }
    /* A client with a certificate may send its flight as one record, or a record a message. */
    if (is_first ||
        (is_finished && !reader->finished && records->flight_records <= MOST_FLIGHT_RECORDS)) {
        records->finished_ns = arrival->unix_ns;
        handshake->record.handshake_bytes_received = reader->offset;
        reader->finished = is_finished;
    }
}

/* The server's first record after the client's flight says whether it took the certificate. */
static void on_sealed_server_record(struct tls_records *records, struct handshake *handshake,
                                    const struct arrival *arrival, size_t bytes)
{
    if (!records->finished_ns || records->server_has_answered ||
        arrival->acknowledged < handshake->record.handshake_bytes_received)
        return;
    records->server_has_answered = true;
    if (bytes == SEALED_ALERT && records->sent_more_than_finished && !records->client_is_closing)
        handshake_alert(handshake, SERVER, ABSENT);
}

static void on_old_finished(struct tls_records *records, struct handshake *handshake,
                            const struct arrival *arrival)
{
    struct record_reader *reader = &records->readers[arrival->sender];
    reader->finished = true;
    if (arrival->sender == SERVER) {
        handshake->record.handshake_bytes_sent = reader->offset;
    } else {
        handshake->record.handshake_bytes_received = reader->offset;
        records->finished_ns = arrival->unix_ns;
    }
}

static void on_alert(const struct record_reader *reader, struct handshake *handshake,
                     enum sender sender)
{
    if (reader->changed_cipher && !reader->finished)
        handshake_alert(handshake, sender, ABSENT);
    else if (!reader->changed_cipher &&
             (reader->alert[0] == SSL3_AL_FATAL || reader->alert[1] == SSL_AD_CLOSE_NOTIFY))
        handshake_alert(handshake, sender, reader->alert[1]);
}

static void on_record_end(struct tls_records *records, struct handshake *handshake,
                          const struct arrival *arrival)
{
    struct record_reader *reader = &records->readers[arrival->sender];
    uint8_t type = reader->header[0];
    if (type == SSL3_RT_CHANGE_CIPHER_SPEC)
        reader->changed_cipher = is_before_tls13(handshake);
    else if (type == SSL3_RT_ALERT)
        on_alert(reader, handshake, arrival->sender);
    else if (type == SSL3_RT_HANDSHAKE && reader->changed_cipher && !reader->finished)
        on_old_finished(records, handshake, arrival);
    else if (type == SSL3_RT_HANDSHAKE && arrival->sender == SERVER)
        records->server_hello_end = reader->offset;
    else if (type == SSL3_RT_APPLICATION_DATA && !is_before_tls13(handshake))
        (arrival->sender == CLIENT ? on_sealed_client_record : on_sealed_server_record)(
            records, handshake, arrival, reader->body_bytes);
    reader->header_bytes = reader->body_bytes = 0;
}

static void check_header(struct tls_records *records, struct handshake *handshake,
                         enum sender sender)
{
    const struct record_reader *reader = &records->readers[sender];
    const uint8_t *header = reader->header;
    bool is_first = sender == CLIENT && reader->offset == TLS_HEADER_BYTES;
    if (header[1] == 3 && (is_first ? header[0] == SSL3_RT_HANDSHAKE
                                    : header[0] >= SSL3_RT_CHANGE_CIPHER_SPEC &&
                                          header[0] <= SSL3_RT_APPLICATION_DATA))
        return;
    records->is_proxied = is_first && (memcmp(header, "PROXY", TLS_HEADER_BYTES) == 0 ||
                                       memcmp(header, "\r\n\r\n", TLS_HEADER_BYTES) == 0);
    record_fail(&handshake->record, OUTCOME_PROTOCOL, "the %s sent something other than TLS",
                sender == CLIENT ? "client" : "server");
}

static void read_body(struct record_reader *reader, struct handshake *handshake, enum sender sender,
                      const uint8_t *bytes, size_t count)
{
    if (reader->header[0] == SSL3_RT_HANDSHAKE && !reader->changed_cipher)
        handshake_read(handshake, sender, bytes, count);
    for (size_t i = 0; i < count && reader->body_bytes + i < sizeof reader->alert; i++)
        reader->alert[reader->body_bytes + i] = bytes[i];
    reader->body_bytes += count;
}

void tls_records_read(struct tls_records *records, struct handshake *handshake,
                      const struct arrival *arrival, const uint8_t *bytes, size_t count)
{
    struct record_reader *reader = &records->readers[arrival->sender];
    if (arrival->sender == CLIENT && !handshake->started_ns)
        handshake->started_ns = arrival->unix_ns;
    while (count && !handshake_has_failed(handshake) &&
           !tls_records_are_settled(records, handshake)) {
        bool in_header = reader->header_bytes < TLS_HEADER_BYTES;
        size_t lacking = in_header ? TLS_HEADER_BYTES - reader->header_bytes
                                   : big_endian(reader->header + 3, 2) - reader->body_bytes;
        size_t taken = lacking < count ? lacking : count;
        reader->offset += (int64_t)taken;
        if (in_header) {
            memcpy(reader->header + reader->header_bytes, bytes, taken);
            reader->header_bytes += taken;
        } else {
            read_body(reader, handshake, arrival->sender, bytes, taken);
        }
        bytes += taken;
        count -= taken;
        if (in_header && taken == lacking)
            check_header(records, handshake, arrival->sender);
        else if (taken == lacking)
            on_record_end(records, handshake, arrival);
    }
}

bool tls_records_have_finished(const struct tls_records *records, const struct handshake *handshake)
{
    return handshake->has_hello && handshake->has_server_hello && records->finished_ns &&
           (!is_before_tls13(handshake) || records->readers[SERVER].finished);
}

bool tls_records_are_settled(const struct tls_records *records, const struct handshake *handshake)
{
    /* After early data, a server's answer may come before the client's Finished. */
    bool may_be_early = handshake->hello.has_early_data && !records->readers[CLIENT].finished;
    return tls_records_have_finished(records, handshake) &&
           (!records->sent_more_than_finished || (records->server_has_answered && !may_be_early));
}
