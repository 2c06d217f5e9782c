#include "probe/target.h"

#include "tests/check.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    char *text = memcpy(allocate(count + 1), bytes, count);
    struct target target, again;
    if (!target_parse_url(text, &target)) {
        /* Its text needs no escaping in JSON, holds no password, and names the same server. */
        CHECK(!strpbrk(target.text, "\"\\@\n\t "));
        CHECK(!target_parse(target.text, &again));
        CHECK(strcmp(again.endpoint.host, target.endpoint.host) == 0);
        CHECK(again.endpoint.port == target.endpoint.port && again.starttls == target.starttls);
    }
    free(text);
    return 0;
}
