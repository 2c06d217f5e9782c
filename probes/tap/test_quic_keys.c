#include "tap/quic_keys.h"
#include "tests/check.h"

#include <stdio.h>

static const struct connection_id id = {8, {0x83, 0x94, 0xc8, 0xf0, 0x3e, 0x51, 0x57, 0x08}};

static const char *hex(const uint8_t *bytes, size_t count)
{
    static char text[64];
    for (size_t i = 0; i < count; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

static void check_keys(uint32_t version, enum sender sender, const char *key, const char *iv,
                       const char *header_key)
{
    struct initial_keys keys;
    initial_keys_derive(&keys, version, &id, sender);
    CHECK_TEXT(hex(keys.key, sizeof keys.key), key);
    CHECK_TEXT(hex(keys.iv, sizeof keys.iv), iv);
    CHECK_TEXT(hex(keys.header_key, sizeof keys.header_key), header_key);
}

static void test_keys_are_those_of_appendix_a_of_rfc_9001(void)
{
    check_keys(QUIC_VERSION_1, CLIENT, "1f369613dd76d5467730efcbe3b1a22d",
               "fa044b2f42a3fd3b46fb255c", "9f50449e04a0e810283a1e9933adedd2");
    check_keys(QUIC_VERSION_1, SERVER, "cf3a5331653c364c88f0f379b6067e37",
               "0ac1493ca1905853b0bba03e", "c206b8d9b9f0f37644430b490eeaa314");
}

static void test_keys_are_those_of_appendix_a_of_rfc_9369(void)
{
    check_keys(QUIC_VERSION_2, CLIENT, "8b1a0bc121284290a29e0971b5cd045d",
               "91f73e2351d8fa91660e909f", "45b95e15235d6f45a6b19cbcb0294ba9");
}

int main(void)
{
    CHECK(initial_keys_start());
    test_keys_are_those_of_appendix_a_of_rfc_9001();
    test_keys_are_those_of_appendix_a_of_rfc_9369();
    return 0;
}
