#include "tap/recording.h"

#include "program/clock.h"
#include "record/json.h"
#include "record/uuid.h"
#include "server/geoip.h"
#include "wire/code_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>

/* What a record borrows while it is written. */
struct texts {
    char id[UUID_TEXT_BYTES], tag[32], alert[64];
    char offered[CODE_TEXT_BYTES], negotiated[CODE_TEXT_BYTES];
    char scheme[CODE_TEXT_BYTES], offered_scheme[CODE_TEXT_BYTES];
    char target[HOST_BYTES], address[INET6_ADDRSTRLEN];
    char client[PSEUDONYM_TEXT_BYTES], subnet[PSEUDONYM_TEXT_BYTES];
    struct place place;
    char labels[RECORD_LINE_BYTES];
};

bool recording_open(struct recording *recording, const struct tap_settings *settings)
{
    *recording = (struct recording){.settings = settings, .identity = identity_record("server")};
    /* This exits if a --label has taken the name of one of the tap's own. */
    const char *const own_labels[] = {"assigned=false", "rtt=smoothed", "tag=0"};
    for (size_t i = 0; i < COUNT_OF(own_labels) - !settings->tags; i++)
        free(labels_with(own_labels[i]));
    snprintf(recording->sample_rate_json, sizeof recording->sample_rate_json, "%.12g",
             settings->sample_rate);
    if (!hash_key_load(&recording->key, settings->hash_key) || !geoip_open(&settings->geoip))
        return false;
    if (settings->interface && getifaddrs(&recording->own_addresses) != 0)
        warn("cannot list this machine's addresses, so its own outgoing connections count too");
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    recording->cipher_names = context ? SSL_new(context) : NULL;
    SSL_CTX_free(context);
    recording->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    if (!recording->cipher_names || !recording->sha256)
        return fail("cannot start OpenSSL");
    return true;
}

void recording_close(struct recording *recording)
{
    SSL_free(recording->cipher_names);
    EVP_MD_free(recording->sha256);
    hash_key_free(&recording->key);
    if (recording->own_addresses)
        freeifaddrs(recording->own_addresses);
}

static union address address_of(const struct connection *connection, enum sender sender)
{
    union address address = {0};
    const uint8_t *bytes = connection->sockets[sender].address;
    address.any.sa_family = connection->ip_version == 6 ? AF_INET6 : AF_INET;
    if (connection->ip_version == 6)
        memcpy(&address.v6.sin6_addr, bytes, sizeof address.v6.sin6_addr);
    else
        memcpy(&address.v4.sin_addr, bytes, sizeof address.v4.sin_addr);
    return address;
}

static bool is_own(const struct recording *recording, union address address)
{
    bool is_v4 = address.any.sa_family == AF_INET;
    if (recording->own_addresses && is_v4 && ntohl(address.v4.sin_addr.s_addr) >> 24 == 127)
        return true;
    for (const struct ifaddrs *each = recording->own_addresses; each; each = each->ifa_next) {
        const void *own = each->ifa_addr;
        if (own && each->ifa_addr->sa_family == address.any.sa_family &&
            (is_v4
                 ? ((const struct sockaddr_in *)own)->sin_addr.s_addr == address.v4.sin_addr.s_addr
                 : memcmp(&((const struct sockaddr_in6 *)own)->sin6_addr, &address.v6.sin6_addr,
                          sizeof address.v6.sin6_addr) == 0))
            return true;
    }
    return false;
}

static bool is_wanted(const struct recording *recording, const struct connection *connection,
                      const struct marker *marker)
{
    const struct tap_settings *settings = recording->settings;
    const struct handshake *handshake = connection->handshake;
    if (settings->arm &&
        !(handshake->has_hello && hello_offers(&handshake->hello, settings->offering)))
        return false;
    /* Without a ClientHello it may have been a probe whose hello was lost, so it is kept. */
    if (strcmp(settings->record, "all") != 0 && handshake->has_hello && !marker)
        return false;
    /* This machine's connections to others, such as a proxy's to its backends, are no users'. */
    return !is_own(recording, address_of(connection, CLIENT)) ||
           is_own(recording, address_of(connection, SERVER));
}

static const char *in_lower_case(const char *text, char *copy, size_t room)
{
    snprintf(copy, room, "%s", text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static void name_algorithms(const struct recording *recording, const struct handshake *handshake,
                            struct record *record, struct texts *texts)
{
    static const char *const versions[] = {"SSLv3", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"};
    if (handshake->version >= SSL3_VERSION && handshake->version <= TLS1_3_VERSION)
        record->tls_version = versions[handshake->version - SSL3_VERSION];
    if (handshake->has_hello) {
        record->offered_group = group_text(handshake->hello.first_share, texts->offered);
        record->offered_signature =
            scheme_text(hello_offered_scheme(&handshake->hello), texts->offered_scheme);
    }
    record->negotiated_group = group_text(record->group_id, texts->negotiated);
    record->signature = scheme_text(handshake->scheme, texts->scheme);
    if (record->alert)
        record->alert = in_lower_case(record->alert, texts->alert, sizeof texts->alert);
    if (record->outcome != OUTCOME_OK) {
        record->resumed = ABSENT;
        return;
    }
    const uint8_t code[] = {(uint8_t)(handshake->cipher >> 8), (uint8_t)handshake->cipher};
    const SSL_CIPHER *cipher = SSL_CIPHER_find(recording->cipher_names, code);
    record->cipher = cipher ? SSL_CIPHER_standard_name(cipher) : NULL;
}

static void name_target(const struct connection *connection, struct record *record,
                        struct texts *texts)
{
    const struct handshake *handshake = connection->handshake;
    union address server = address_of(connection, SERVER);
    address_text(&server, texts->address);
    if (handshake->has_hello && is_host_name(handshake->hello.server_name))
        in_lower_case(handshake->hello.server_name, texts->target, sizeof texts->target);
    else
        snprintf(texts->target, sizeof texts->target,
                 connection->ip_version == 6 ? "[%s]:%u" : "%s:%u", texts->address,
                 connection->sockets[SERVER].port);
    record->target = texts->target;
    record->target_address = texts->address;
}

static void name_client(const struct recording *recording, const struct connection *connection,
                        const struct marker *marker, struct record *record, struct texts *texts)
{
    union address address = address_of(connection, CLIENT);
    record->client = marker ? pseudonym_of_probe(&recording->key, marker->wire.client,
                                                 MARKER_CLIENT_BYTES, texts->client)
                            : pseudonym_of_visitor(&recording->key, &address, "", texts->client);
    record->subnet = pseudonym_of_subnet(&recording->key, &address, texts->subnet);
    texts->place = geoip_find(&address);
    record->device = marker && marker->device[0] ? marker->device : NULL;
    record->country = texts->place.country[0] ? texts->place.country : NULL;
    record->asn = texts->place.asn;
    record->ip_version = connection->ip_version;
}

/* Returns who assigned the arm, for the label of that name, or NULL where a probe did. */
static const char *name_arm(const struct tap_settings *settings, const struct handshake *handshake,
                            const struct marker *marker, struct record *record)
{
    record->baseline = settings->baseline;
    if (settings->arm) {
        /* The arm is the server's, so ending on another group than the client's is no fallback. */
        record->arm = settings->arm;
        record->offered_group = NULL;
        return "server";
    }
    if (marker) {
        record->experiment = marker->experiment;
        record->arm = marker->arm;
        record->baseline = marker->wire.is_baseline ? marker->arm : NULL;
        return NULL;
    }
    record->arm = !handshake->has_hello   ? "unknown"
                  : record->offered_group ? record->offered_group
                                          : "no_key_share";
    return handshake->has_hello ? "false" : NULL;
}

static void add_label(struct json *labels, const char *name, const char *value)
{
    json_text(labels, name);
    json_text(json_raw(labels, ":"), value);
    json_raw(labels, ",");
}

static uint64_t word_at(const uint8_t *bytes)
{
    return (uint64_t)big_endian(bytes, 4) << 32 | big_endian(bytes + 4, 4);
}

/* The id and the draw for --sample follow from the connection's own packets, so that a capture
 * gives the same records each time that it is read. Stores hold ids that were made this way.
 * Returns whether the connection is in the sample. */
static bool identify(const struct recording *recording, const struct connection *connection,
                     struct texts *texts)
{
    uint32_t number = connection->protocol == IPPROTO_TCP
                          ? connection->opening.first_sequence[CLIENT]
                          : big_endian(connection->ids.first.bytes, 4);
    int64_t start_us = connection->first_seen_ns / NS_PER_US;
    char text[64];
    uint8_t digest[SHA256_DIGEST_LENGTH];
    snprintf(texts->tag, sizeof texts->tag, "%04x%08" PRIx32, connection->sockets[CLIENT].port,
             number);
    int bytes = snprintf(text, sizeof text, "%s %" PRId64, texts->tag, start_us);
    if (!EVP_Digest(text, (size_t)bytes, digest, NULL, recording->sha256, NULL))
        return false;
    uuid_v7_from(start_us, word_at(digest) >> 2, word_at(digest + 8) >> 2, texts->id);
    return big_endian(digest + 16, 4) * 0x1p-32 < recording->settings->sample_rate;
}

static const struct marker *marker_of(const struct tap_settings *settings,
                                      const struct handshake *handshake)
{
    const struct marker *marker = &handshake->hello.marker;
    bool has_one = handshake->has_hello && handshake->hello.has_marker;
    return has_one && (settings->any_marker || marker_is_welcome(marker)) ? marker : NULL;
}

void recording_write(void *context, const struct connection *connection)
{
    static struct texts texts;
    struct recording *recording = context;
    const struct handshake *handshake = connection->handshake;
    const struct marker *marker = marker_of(recording->settings, handshake);
    if (!is_wanted(recording, connection, marker) || !identify(recording, connection, &texts))
        return;
    const struct record *identity = &recording->identity;
    struct record record = handshake->record;
    record.id = texts.id;
    record.experiment = identity->experiment;
    record.run = identity->run;
    record.side = identity->side;
    record.origin = identity->origin;
    record.vantage = identity->vantage;
    record.sample_rate_json = recording->sample_rate_json;
    record.start_unix_us = connection->first_seen_ns / NS_PER_US;
    record.transport = connection->protocol == IPPROTO_TCP ? "tcp" : "quic";
    name_algorithms(recording, handshake, &record, &texts);
    name_target(connection, &record, &texts);
    name_client(recording, connection, marker, &record, &texts);
    const char *assigned = name_arm(recording->settings, handshake, marker, &record);

    struct json labels = {.at = texts.labels, .end = texts.labels + sizeof texts.labels};
    json_append(&labels, identity->labels_json, strlen(identity->labels_json) - 1);
    json_raw(&labels, strcmp(identity->labels_json, "{}") == 0 ? "" : ",");
    if (assigned)
        add_label(&labels, "assigned", assigned);
    /* QUIC has no round trip before its handshake. Like a smoothed one, this can grow with it. */
    if (connection->protocol == IPPROTO_UDP && record.rtt_ns != ABSENT)
        add_label(&labels, "rtt", "smoothed");
    if (recording->settings->tags)
        add_label(&labels, "tag", texts.tag);
    labels.at -= labels.at > texts.labels + 1; /* the last comma */
    json_append(&labels, "}", sizeof "}");
    record.labels_json = texts.labels;
    output_write(recording->output, &record);
    recording->written++;
}
