/* Handshakes that another program asks for one by one, as a scan does.
 *
 * A line of standard input is NUMBER, TARGET, ADDRESS:PORT, TIMEOUT and ARM, joined by tabs. Its
 * answer is a line of JSON with `number`, `distrust`, `name_matches`, `certificate_requested`,
 * `finished` (the probe sent its Finished), `first_hello_bytes`, `chain` (the server's Certificate
 * message, in base64) and `record`. Answers come as the handshakes end, and so in any order. */
#pragma once

#include "probe/settings.h"
#include "program/message.h"

/* Returns at the end of the input. A wrong line ends it too, as a failure, once the lines before it
 * have their answers. */
MUST_USE bool serve_demands(const struct probe_settings *settings);
