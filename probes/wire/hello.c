#include "wire/hello.h"

#include "crypto/signatures.h"

#include <openssl/tls1.h>
#include <string.h>

#define HEADER_BYTES 4
#define RANDOM_BYTES 32
#define NAMED_CURVE 3

/* Reading past the end sets a flag that all readers of one message share, and gives zeros from
 * then on. So a parser runs straight through, and checks once. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool *short_read;
};

static struct reader take(struct reader *reader, size_t bytes)
{
    if (bytes > reader->left) {
        *reader->short_read = true;
        reader->left = bytes = 0;
    }
    struct reader part = {reader->at, bytes, reader->short_read};
    reader->at += bytes;
    reader->left -= bytes;
    return part;
}

static int take_number(struct reader *reader, size_t bytes)
{
    struct reader digits = take(reader, bytes);
    int number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

static struct reader take_vector(struct reader *reader, size_t length_bytes)
{
    return take(reader, (size_t)take_number(reader, length_bytes));
}

static struct reader body_of(const uint8_t *message, size_t bytes, bool *short_read)
{
    *short_read = false;
    struct reader reader = {message, bytes, short_read};
    take(&reader, HEADER_BYTES);
    return reader;
}

/* In TLS 1.2 a hello may end before its extensions. */
static struct reader take_extensions(struct reader *body)
{
    return body->left ? take_vector(body, 2) : take(body, 0);
}

/* RFC 8701, section 2: 0x0a0a, 0x1a1a and so on. */
static bool is_grease(int value)
{
    return (value & 0x0f0f) == 0x0a0a && value >> 8 == (value & 0xff);
}

static int first_share(struct reader *extension)
{
    for (struct reader shares = take_vector(extension, 2); shares.left;) {
        int group = take_number(&shares, 2);
        take_vector(&shares, 2);
        if (!is_grease(group))
            return group;
    }
    return ABSENT;
}

static void read_server_name(struct reader *extension, char name[HOST_BYTES])
{
    struct reader names = take_vector(extension, 2);
    take(&names, 1);
    struct reader host = take_vector(&names, 2);
    if (host.left < HOST_BYTES) {
        memcpy(name, host.at, host.left);
        name[host.left] = '\0';
    }
}

/* Reads a list of code points, as far as there is room, and returns how many it read. */
static size_t read_codes(struct reader *extension, uint16_t *codes, size_t room)
{
    size_t count = 0;
    for (struct reader list = take_vector(extension, 2); list.left && count < room;)
        codes[count++] = (uint16_t)take_number(&list, 2);
    return count;
}

bool parse_client_hello(const uint8_t *message, size_t bytes, struct client_hello *hello)
{
    bool short_read;
    struct reader body = body_of(message, bytes, &short_read);
    *hello = (struct client_hello){.first_share = ABSENT};
    take(&body, 2 + RANDOM_BYTES);
    take_vector(&body, 1); /* session id */
    take_vector(&body, 2); /* cipher suites */
    take_vector(&body, 1); /* compression methods */
    for (struct reader extensions = take_extensions(&body); extensions.left;) {
        int type = take_number(&extensions, 2);
        struct reader extension = take_vector(&extensions, 2);
        if (type == TLSEXT_TYPE_key_share)
            hello->first_share = first_share(&extension);
        else if (type == TLSEXT_TYPE_server_name)
            read_server_name(&extension, hello->server_name);
        else if (type == TLSEXT_TYPE_signature_algorithms)
            hello->scheme_count = read_codes(&extension, hello->schemes, MOST_SCHEMES);
        else if (type == TLSEXT_TYPE_supported_groups)
            hello->group_count = read_codes(&extension, hello->groups, MOST_OFFERED_GROUPS);
        else if (type == TLSEXT_TYPE_early_data)
            hello->has_early_data = true;
        else if (type == MARKER_EXTENSION)
            hello->has_marker = marker_parse(extension.at, extension.left, &hello->marker);
    }
    return !short_read;
}

bool hello_offers(const struct client_hello *hello, int group)
{
    for (size_t i = 0; i < hello->group_count; i++)
        if (hello->groups[i] == group)
            return true;
    return hello->first_share == group;
}

int hello_offered_scheme(const struct client_hello *hello)
{
    int first = ABSENT;
    for (size_t i = 0; i < hello->scheme_count; i++) {
        if (scheme_is_post_quantum(hello->schemes[i]))
            return hello->schemes[i];
        if (first == ABSENT && !is_grease(hello->schemes[i]))
            first = hello->schemes[i];
    }
    return first;
}

bool parse_server_hello(const uint8_t *message, size_t bytes, struct server_hello *hello)
{
    /* The SHA-256 of "HelloRetryRequest" (RFC 8446, section 4.1.3). */
    static const uint8_t retry_random[RANDOM_BYTES] = {
        0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c,
        0x02, 0x1e, 0x65, 0xb8, 0x91, 0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb,
        0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c};
    bool short_read;
    struct reader body = body_of(message, bytes, &short_read);
    *hello = (struct server_hello){.version = take_number(&body, 2), .group = ABSENT};
    struct reader random = take(&body, RANDOM_BYTES);
    hello->is_retry = random.left && memcmp(random.at, retry_random, RANDOM_BYTES) == 0;
    take_vector(&body, 1); /* session id */
    hello->cipher = take_number(&body, 2);
    take(&body, 1); /* compression method */
    for (struct reader extensions = take_extensions(&body); extensions.left;) {
        int type = take_number(&extensions, 2);
        struct reader extension = take_vector(&extensions, 2);
        if (type == TLSEXT_TYPE_key_share)
            hello->group = take_number(&extension, 2);
        else if (type == TLSEXT_TYPE_supported_versions)
            hello->version = take_number(&extension, 2);
        else if (type == TLSEXT_TYPE_psk)
            hello->has_pre_shared_key = true;
    }
    return !short_read;
}

bool parse_key_exchange(const uint8_t *message, size_t bytes, struct key_exchange *exchange)
{
    bool short_read;
    struct reader body = body_of(message, bytes, &short_read);
    int curve_type = take_number(&body, 1);
    exchange->group = take_number(&body, 2);
    take_vector(&body, 1); /* the point */
    exchange->scheme = take_number(&body, 2);
    return !short_read && curve_type == NAMED_CURVE;
}

int parse_chain_length(const uint8_t *message, size_t bytes, bool tls13)
{
    bool short_read;
    struct reader body = body_of(message, bytes, &short_read);
    if (tls13)
        take_vector(&body, 1); /* request context */
    int length = 0;
    for (struct reader entries = take_vector(&body, 3); entries.left; length++) {
        take_vector(&entries, 3);
        if (tls13)
            take_vector(&entries, 2); /* extensions */
    }
    return short_read ? ABSENT : length;
}

int parse_verify_scheme(const uint8_t *message, size_t bytes)
{
    bool short_read;
    struct reader body = body_of(message, bytes, &short_read);
    int scheme = take_number(&body, 2);
    return short_read ? ABSENT : scheme;
}
