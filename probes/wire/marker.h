/* The marker: a ClientHello extension by which a probe tells pqmeter-server its arm. Its length is
 * fixed, so it costs every arm the same. */
#pragma once

#include "program/message.h"
#include "record/identity.h"

#include <stdbool.h>
#include <stdint.h>

/* Both are in the range that RFC 8446, section 11, leaves for private use. */
#define PADDING_EXTENSION 0xff70
#define MARKER_EXTENSION 0xff71
#define EXTENSION_HEADER_BYTES 4

/* Where OpenSSL is to allow them: in the ClientHello, and in the server's answer to it. */
#define MARKER_PLACES \
    (SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_3_ENCRYPTED_EXTENSIONS | SSL_EXT_TLS1_2_SERVER_HELLO)

#define MARKER_ARM_BYTES 62
#define MARKER_DEVICE_BYTES 32
#define MARKER_CLIENT_BYTES 16

/* As on the wire. A text is padded with zeros, and has no terminator when it is full. */
struct wire_marker {
    uint8_t version;
    uint8_t is_baseline;
    char experiment[EXPERIMENT_NAME_BYTES];
    char arm[MARKER_ARM_BYTES];
    char device[MARKER_DEVICE_BYTES];
    uint8_t client[MARKER_CLIENT_BYTES]; /* the start of the SHA-256 of the vantage */
};

struct marker {
    struct wire_marker wire;
    char experiment[EXPERIMENT_NAME_BYTES + 1];
    char arm[MARKER_ARM_BYTES + 1];
    char device[MARKER_DEVICE_BYTES + 1];
};

/* Makes the marker for a record's experiment, arm, device and vantage, if they fit. */
MUST_USE bool marker_make(struct wire_marker *marker, const struct record *record);

/* Returns false for anything that this version would not have sent. */
MUST_USE bool marker_parse(const uint8_t *bytes, size_t count, struct marker *marker);

/* Anyone can send a marker, so it counts only if the operator has named its experiment. Warns of
 * the first that does not. */
bool marker_is_welcome(const struct marker *marker);
