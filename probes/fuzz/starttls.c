/* The input is a byte for the protocol, and all that the server says. */
#include "probe/starttls.h"

#include "program/clock.h"
#include "tests/check.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    int ends[2];
    if (count == 0)
        return 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    CHECK(write(ends[1], bytes + 1, count - 1) == (ssize_t)count - 1);
    shutdown(ends[1], SHUT_WR);
    struct target target = {.starttls = bytes[0] & 1 ? STARTTLS_SMTP : STARTTLS_POSTGRES};
    struct route route = {.target = &target};
    struct connection connection = {.route = &route,
                                    .record = record_blank(),
                                    .socket = ends[0],
                                    .deadline_ns = monotonic_ns() + NS_PER_S};
    bool agreed = starttls_ask(&connection);
    CHECK(agreed == (connection.record.outcome == OUTCOME_OK));
    CHECK(agreed || connection.record.error[0]);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
