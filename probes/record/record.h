/* The record, version 1: what is known about one connection. */
#pragma once

#include "program/message.h"

#include <stdbool.h>
#include <stdint.h>

#define RECORD_LINE_BYTES 65536

/* The value of a number, a duration or a flag that is null. A text that is null is NULL. */
#define ABSENT (-1)

/* The optional fields. A DURATION called x is x_ns in C, and x_us in the JSON. */
/* clang-format off */
#define RECORD_FIELDS(TEXT, COUNT, DURATION, FLAG) \
    TEXT(experiment) TEXT(run) TEXT(arm) TEXT(baseline) TEXT(side) TEXT(origin) \
    TEXT(vantage) TEXT(target) TEXT(target_address) TEXT(client) TEXT(os) TEXT(arch) \
    TEXT(device) TEXT(country) COUNT(asn) TEXT(subnet) COUNT(ip_version) TEXT(tls_version) \
    TEXT(offered_group) TEXT(negotiated_group) COUNT(group_id) FLAG(hello_retry) \
    FLAG(resumed) TEXT(cipher) TEXT(signature) COUNT(chain_length) DURATION(dns) \
    DURATION(connect) DURATION(handshake) DURATION(ttfb) DURATION(ttlb) DURATION(keygen) \
    DURATION(encaps) DURATION(decaps) COUNT(client_hello_bytes) COUNT(server_hello_bytes) \
    COUNT(certificate_bytes) COUNT(certificate_verify_bytes) COUNT(handshake_bytes_sent) \
    COUNT(handshake_bytes_received) COUNT(requests) COUNT(body_bytes) DURATION(rtt) \
    COUNT(mss) COUNT(segments_sent) COUNT(segments_received) COUNT(retransmits) \
    COUNT(out_of_order) TEXT(kem_path) TEXT(transport) TEXT(alert) \
    TEXT(offered_signature) TEXT(client_signature) COUNT(client_certificate_bytes)
/* clang-format on */

#define DECLARE_TEXT(name) const char *name;
#define DECLARE_COUNT(name) int64_t name;
#define DECLARE_DURATION(name) int64_t name##_ns;
#define DECLARE_FLAG(name) int name;

enum outcome {
    OUTCOME_OK,
    OUTCOME_DNS,
    OUTCOME_UNREACHABLE,
    OUTCOME_REFUSED,
    OUTCOME_TIMEOUT,
    OUTCOME_RESET,
    OUTCOME_CLOSED,
    OUTCOME_ALERT,
    OUTCOME_CERTIFICATE,
    OUTCOME_TOO_LARGE,
    OUTCOME_PROTOCOL,
    OUTCOME_HTTP,
    OUTCOME_OTHER,
    OUTCOME_LOCAL,
};

/* A record borrows its texts, which must live until it is formatted. */
struct record {
    const char *id; /* NULL for a new one */
    int64_t start_unix_us;
    const char *sample_rate_json;
    const char *labels_json;
    enum outcome outcome;
    char error[256];
    RECORD_FIELDS(DECLARE_TEXT, DECLARE_COUNT, DECLARE_DURATION, DECLARE_FLAG)
};

/* Returns a record whose outcome is ok, with every optional field null. */
struct record record_blank(void);

/* Sets the outcome and its explanation, unless the record has failed already. Returns false, so
 * that a step can end with `return record_fail(...)`. */
LIKE_PRINTF(3)
bool record_fail(struct record *record, enum outcome outcome, const char *format, ...);

/* Writes one line of JSON, with the newline, and returns its length. */
size_t record_format(const struct record *record, char line[RECORD_LINE_BYTES]);
