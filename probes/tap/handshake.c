#include "tap/handshake.h"

#include "tap/memory.h"
#include "tap/packet.h"

#include <openssl/ssl.h>
#include <string.h>

#define HEADER_BYTES 4
#define MOST_MESSAGE_BYTES (256 << 10)
/* Memory grows with the bytes that arrive, not with the length that a header claims. */
#define FIRST_ROOM_BYTES 2048

void handshake_init(struct handshake *handshake)
{
    *handshake = (struct handshake){
        .record = record_blank(), .version = ABSENT, .cipher = ABSENT, .scheme = ABSENT};
}

static void forget(struct partial_message *partial)
{
    counted_free(partial->bytes);
    *partial = (struct partial_message){0};
}

void handshake_free(struct handshake *handshake)
{
    forget(&handshake->partial[CLIENT]);
    forget(&handshake->partial[SERVER]);
}

static void add(int64_t *total, size_t bytes)
{
    *total = (*total == ABSENT ? 0 : *total) + (int64_t)bytes;
}

static void on_client_message(struct handshake *handshake, const uint8_t *message, size_t bytes)
{
    if (message[0] == SSL3_MT_CLIENT_HELLO)
        add(&handshake->record.client_hello_bytes, bytes);
    if (handshake->has_hello)
        return;
    handshake->has_hello =
        message[0] == SSL3_MT_CLIENT_HELLO && parse_client_hello(message, bytes, &handshake->hello);
    if (!handshake->has_hello)
        record_fail(&handshake->record, OUTCOME_PROTOCOL, "the ClientHello is malformed");
}

static void on_server_hello(struct handshake *handshake, const uint8_t *message, size_t bytes)
{
    struct record *record = &handshake->record;
    struct server_hello hello;
    add(&record->server_hello_bytes, bytes);
    if (!parse_server_hello(message, bytes, &hello)) {
        record_fail(record, OUTCOME_PROTOCOL, "the ServerHello is malformed");
        return;
    }
    handshake->has_server_hello = !hello.is_retry;
    handshake->version = hello.version;
    handshake->cipher = hello.cipher;
    record->hello_retry = record->hello_retry == true || hello.is_retry;
    record->group_id = hello.group;
    record->resumed = hello.has_pre_shared_key;
}

static void on_server_message(struct handshake *handshake, const uint8_t *message, size_t bytes)
{
    struct key_exchange exchange;
    switch (message[0]) {
    case SSL3_MT_SERVER_HELLO:
        on_server_hello(handshake, message, bytes);
        break;
    case SSL3_MT_CERTIFICATE:
        handshake->record.certificate_bytes = (int64_t)bytes;
        handshake->record.chain_length = parse_chain_length(message, bytes, false);
        break;
    case SSL3_MT_SERVER_KEY_EXCHANGE:
        if (parse_key_exchange(message, bytes, &exchange)) {
            handshake->record.group_id = exchange.group;
            handshake->scheme = handshake->version == TLS1_2_VERSION ? exchange.scheme : ABSENT;
        }
        break;
    case SSL3_MT_SERVER_DONE:
        handshake->has_server_hello_done = true;
        break;
    default:
        break;
    }
}

/* The size of the message that starts here, or of its header while that is incomplete. */
static size_t size_of(const uint8_t *message, size_t count)
{
    return HEADER_BYTES + (count < HEADER_BYTES ? 0 : big_endian(message + 1, 3));
}

static void append(struct partial_message *partial, const uint8_t *bytes, size_t count)
{
    if (!partial->bytes || partial->count + count > partial->room) {
        partial->room = FIRST_ROOM_BYTES + 2 * partial->count + count;
        uint8_t *larger = counted_allocate(partial->room);
        if (partial->bytes)
            memcpy(larger, partial->bytes, partial->count);
        counted_free(partial->bytes);
        partial->bytes = larger;
    }
    memcpy(partial->bytes + partial->count, bytes, count);
    partial->count += count;
}

void handshake_read(struct handshake *handshake, enum sender sender, const uint8_t *bytes,
                    size_t count)
{
    struct partial_message *partial = &handshake->partial[sender];
    while (count && !handshake_has_failed(handshake)) {
        size_t lacking = size_of(partial->bytes, partial->count) - partial->count;
        size_t taken = lacking < count ? lacking : count;
        append(partial, bytes, taken);
        bytes += taken;
        count -= taken;
        size_t size = size_of(partial->bytes, partial->count);
        if (size > MOST_MESSAGE_BYTES) {
            record_fail(&handshake->record, OUTCOME_TOO_LARGE, "a message is over 256 KiB");
        } else if (partial->count == size) {
            (sender == CLIENT ? on_client_message : on_server_message)(handshake, partial->bytes,
                                                                       size);
            forget(partial);
        }
    }
}

static const char *name_of_alert(int description)
{
    /* OpenSSL has no names for these two, which TLS 1.3 added. */
    return description == SSL_AD_CERTIFICATE_REQUIRED ? "certificate required"
           : description == SSL_AD_MISSING_EXTENSION  ? "missing extension"
                                                      : SSL_alert_desc_string_long(description);
}

void handshake_alert(struct handshake *handshake, enum sender sender, int description)
{
    struct record *record = &handshake->record;
    const char *verb = sender == CLIENT ? "received" : "sent";
    if (handshake_has_failed(handshake))
        return;
    if (description == ABSENT) {
        record_fail(record, OUTCOME_ALERT, "%s an encrypted alert", verb);
    } else if (description == SSL_AD_CLOSE_NOTIFY) {
        record_fail(record, OUTCOME_CLOSED, "%s close_notify while %s", verb,
                    handshake_waiting_for(handshake));
    } else {
        record->alert = name_of_alert(description);
        record_fail(record, OUTCOME_ALERT, "%s the alert: %s", verb, record->alert);
    }
}

enum ending handshake_succeed(struct handshake *handshake, int64_t finished_ns)
{
    if (finished_ns < handshake->started_ns)
        return MISSED;
    handshake->record.handshake_ns = finished_ns - handshake->started_ns;
    if (handshake->version != TLS1_3_VERSION)
        handshake->record.resumed = !handshake->has_server_hello_done;
    return CONCLUDED;
}

const char *handshake_waiting_for(const struct handshake *handshake)
{
    if (handshake->has_server_hello)
        return "waiting for the client's Finished";
    if (handshake->record.hello_retry == true)
        return "waiting for the second ClientHello";
    return handshake->has_hello ? "waiting for the ServerHello" : "waiting for the ClientHello";
}
