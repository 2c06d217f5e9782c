/* Turns a failure into a record's outcome and its explanation. The functions that begin with
 * `fail` return false. */
#pragma once

#include "wire/trace.h"

enum outcome outcome_of_errno(int error);

/* For a system call that failed with `error`. `during` completes "while ...". */
bool fail_with_errno(struct record *record, int error, const char *during);

/* For an alert that the peer sent. */
bool fail_with_alert(struct record *record, int alert);

/* For an OpenSSL call for which SSL_get_error gave `ssl_error`, with errno as it then was. */
bool fail_with_tls(const struct trace *trace, const SSL *ssl, int ssl_error, int error,
                   const char *during);

/* How far a handshake has come, to complete "while ...". `ssl` may be NULL. */
const char *handshake_stage(const struct trace *trace, const SSL *ssl);
