#include "wire/s2n.h"

#include "crypto/signatures.h"
#include "wire/failure.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MESSAGE_HEADER_BYTES 4
/* s2n refuses a longer handshake message itself. */
#define MOST_PENDING_BYTES (1 << 17)

const struct s2n_module *s2n;

/* `kem_id` is the number by which s2n names the KEM on the wire. */
static const struct {
    struct group group;
    const char *policy;
    int kem_id;
} offers[] = {
    {{.name = "P-256"}, "ELBSecurityPolicy-TLS-1-1-2017-01", ABSENT},
    {{.name = "p256_bike1l1r2"}, "KMS-PQ-TLS-1-0-2020-02", 13},
    {{.name = "p256_sikep434"}, "PQ-SIKE-TEST-TLS-1-0-2020-02", 19},
};

bool s2n_load(const char *folder)
{
    if (s2n)
        return true;
    if (!folder)
        return fail_usage("s2n needs the historical module; run `make historical`, then add "
                          "--historical build/historical");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/pqmeter-s2n.so", folder);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct s2n_module *module = library ? dlsym(library, "pqmeter_s2n") : NULL;
    if (!module)
        return fail_usage("cannot load s2n: %s; `make historical` builds it, if cargo is installed",
                          dlerror());
    if (!module->start())
        return fail("cannot start s2n: %s", module->error());
    s2n = module;
    warn("this s2n is out of date, and is here only to be measured. Protect nothing with it");
    return true;
}

const struct group *s2n_group_by_name(const char *name)
{
    const struct group *alias = group_by_name(name);
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        if (strcasecmp(alias ? alias->name : name, offers[i].group.name) == 0)
            return &offers[i].group;
    return NULL;
}

const char *s2n_policy_for(const struct group *group)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(offers) && group != &offers[i].group)
        i++;
    return offers[i].policy;
}

static size_t number_at(const uint8_t *bytes, size_t width)
{
    size_t number = 0;
    for (size_t i = 0; i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

/* A hybrid ServerKeyExchange has the KEM's number and public key between ECDHE's parameters and the
 * signature. In a classical one, the signature's length takes the message to its end. */
static void note_kem(struct trace *trace, const uint8_t *message, size_t bytes)
{
    size_t at = MESSAGE_HEADER_BYTES + 3;
    if (at < bytes)
        at += 1 + (size_t)message[at]; /* past ECDHE's point */
    if (at + 4 > bytes)
        return;
    size_t signature_at = at + 4 + number_at(message + at + 2, 2);
    if (signature_at + 2 > bytes)
        return;
    struct record *record = trace->record;
    record->negotiated_group = "p256_other_kem";
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        if ((int)number_at(message + at, 2) == offers[i].kem_id)
            record->negotiated_group = offers[i].group.name;
    record->group_id = ABSENT; /* such a hybrid has no code point */
    record->signature = scheme_name((uint16_t)number_at(message + signature_at, 2));
    record->kem_path = "portable";
}

static void append(uint8_t **buffer, size_t *held, const uint8_t *bytes, size_t count)
{
    uint8_t *larger =
        *held + count <= MOST_PENDING_BYTES ? realloc(*buffer, *held + count + 1) : NULL;
    if (!larger)
        return;
    memcpy(larger + *held, bytes, count);
    *buffer = larger;
    *held += count;
}

static void drop_first(uint8_t *buffer, size_t *held, size_t count)
{
    memmove(buffer, buffer + count, *held -= count);
}

static void on_record(struct s2n_stream *stream, bool sent, const uint8_t *record, size_t bytes)
{
    static const uint8_t finished[] = {SSL3_MT_FINISHED};
    struct s2n_direction *way = &stream->directions[sent];
    const uint8_t *content = record + SSL3_RT_HEADER_LENGTH;
    size_t content_bytes = bytes - SSL3_RT_HEADER_LENGTH;
    trace_message(stream->trace, sent, SSL3_RT_HEADER, record, SSL3_RT_HEADER_LENGTH);
    if (record[0] == SSL3_RT_HANDSHAKE && way->encrypted)
        trace_message(stream->trace, sent, SSL3_RT_HANDSHAKE, finished, sizeof finished);
    else if (record[0] == SSL3_RT_HANDSHAKE)
        append(&way->messages, &way->message_bytes, content, content_bytes);
    else if (record[0] == SSL3_RT_ALERT && !way->encrypted)
        trace_message(stream->trace, sent, SSL3_RT_ALERT, content, content_bytes);
    way->encrypted |= record[0] == SSL3_RT_CHANGE_CIPHER_SPEC;

    while (way->message_bytes >= MESSAGE_HEADER_BYTES) {
        size_t length = MESSAGE_HEADER_BYTES + number_at(way->messages + 1, 3);
        if (length > way->message_bytes)
            return;
        trace_message(stream->trace, sent, SSL3_RT_HANDSHAKE, way->messages, length);
        if (way->messages[0] == SSL3_MT_SERVER_KEY_EXCHANGE)
            note_kem(stream->trace, way->messages, length);
        drop_first(way->messages, &way->message_bytes, length);
    }
}

/* Takes what recv or send returned, and returns it. */
static int watch(struct s2n_stream *stream, bool sent, const uint8_t *bytes, ssize_t count)
{
    struct s2n_direction *way = &stream->directions[sent];
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        stream->error = errno;
    if (count <= 0 || trace_is_complete(stream->trace))
        return (int)count;
    append(&way->records, &way->record_bytes, bytes, (size_t)count);
    while (way->record_bytes >= SSL3_RT_HEADER_LENGTH) {
        size_t length = SSL3_RT_HEADER_LENGTH + number_at(way->records + 3, 2);
        if (length > way->record_bytes)
            break;
        on_record(stream, sent, way->records, length);
        drop_first(way->records, &way->record_bytes, length);
    }
    return (int)count;
}

static int on_receive(void *context, uint8_t *bytes, uint32_t room)
{
    struct s2n_stream *stream = context;
    return watch(stream, false, bytes, recv(stream->socket, bytes, room, 0));
}

static int on_send(void *context, const uint8_t *bytes, uint32_t count)
{
    struct s2n_stream *stream = context;
    return watch(stream, true, bytes, send(stream->socket, bytes, count, MSG_NOSIGNAL));
}

bool s2n_stream_open(struct s2n_stream *stream, struct s2n_config *config, struct trace *trace,
                     const char *host, bool host_is_address)
{
    stream->trace = trace;
    trace->is_server = !host;
    stream->connection =
        s2n->open(config, (struct module_io){on_receive, on_send, stream}, host, host_is_address);
    return stream->connection || record_fail(trace->record, OUTCOME_LOCAL, "s2n: %s", s2n->error());
}

enum module_status s2n_stream_negotiate(struct s2n_stream *stream)
{
    enum module_status status = s2n->negotiate(stream->connection).status;
    if (status == MODULE_DONE) {
        stream->trace->record->resumed = false;
        stream->trace->record->cipher = s2n->cipher(stream->connection);
    }
    return status;
}

enum module_status s2n_stream_send(struct s2n_stream *stream, const char *bytes, size_t count)
{
    while (stream->sent_bytes < count) {
        struct module_result result =
            s2n->send(stream->connection, bytes + stream->sent_bytes, count - stream->sent_bytes);
        if (result.status != MODULE_DONE)
            return result.status;
        stream->sent_bytes += result.count;
    }
    stream->sent_bytes = 0;
    return MODULE_DONE;
}

bool fail_with_s2n(const struct s2n_stream *stream, enum module_status status, const char *during)
{
    struct record *record = stream->trace->record;
    if (stream->trace->alert_received != ABSENT)
        return fail_with_alert(record, stream->trace->alert_received);
    if (status == MODULE_DISTRUSTS)
        return record_fail(record, OUTCOME_CERTIFICATE,
                           "s2n does not trust the chain, or it is for another name");
    if (stream->error)
        return fail_with_errno(record, stream->error, during);
    if (status == MODULE_CLOSED)
        return record_fail(record, OUTCOME_CLOSED, "the peer closed the connection while %s",
                           during);
    return record_fail(record, OUTCOME_PROTOCOL, "%s while %s", s2n->error(), during);
}

void s2n_stream_close(struct s2n_stream *stream)
{
    if (stream->connection)
        s2n->close(stream->connection, stream->trace->record->cipher != NULL);
    for (size_t i = 0; i < COUNT_OF(stream->directions); i++) {
        free(stream->directions[i].records);
        free(stream->directions[i].messages);
    }
}
