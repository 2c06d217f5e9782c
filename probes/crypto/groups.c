#include "crypto/groups.h"

#include "crypto/historical.h"
#include "program/message.h"

#include <strings.h>

#define NO_CURVE NULL
#define CURVE_X25519 &curve_x25519
#define CURVE_P256 &curve_p256
#define CURVE_P384 &curve_p384

#define CLASSICAL(text, code, classical) {.name = (text), .id = (code), .curve = (classical)},
#define POST_QUANTUM(name, ...) {#name, __VA_ARGS__, NULL},

struct group groups[] = {
#include "groups.def"
};

const size_t group_count = COUNT_OF(groups);

static const struct {
    const char *name;
    uint16_t id;
} other_groups[] = {
#define OTHER_CLASSICAL(...) {__VA_ARGS__},
#define OTHER_POST_QUANTUM(...) {__VA_ARGS__},
#include "groups.def"
};

static const char *const aliases[][2] = {
    /* In an arm, these stand for the nearest groups that we can run. */
    {"CECPQ2", "x25519_hrss701"},
    {"CECPQ2b", "x25519_sikep434"},
#define ALIAS(...) {__VA_ARGS__},
#include "groups.def"
};

void groups_load(const char *historical)
{
    static struct kem kems[COUNT_OF(groups)];
    code_path_init();
    if (historical)
        historical_load(historical);
    for (size_t i = 0; i < group_count; i++) {
        const char *name = groups[i].kem_name;
        if (name && (kem_from_liboqs(name, &kems[i]) || historical_kem(name, &kems[i])))
            groups[i].kem = &kems[i];
    }
}

const struct group *group_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcasecmp(name, aliases[i][0]) == 0)
            name = aliases[i][1];
    for (size_t i = 0; i < group_count; i++)
        if (strcasecmp(name, groups[i].name) == 0)
            return &groups[i];
    return NULL;
}

const struct group *group_by_id(uint16_t id)
{
    for (size_t i = 0; i < group_count; i++)
        if (groups[i].id == id)
            return &groups[i];
    return NULL;
}

const char *group_name_of(uint16_t id)
{
    const struct group *group = group_by_id(id);
    if (group)
        return group->name;
    for (size_t i = 0; i < COUNT_OF(other_groups); i++)
        if (other_groups[i].id == id)
            return other_groups[i].name;
    return NULL;
}

bool group_is_usable(const struct group *group)
{
    return group->kem || !group->kem_name;
}

const char *group_name_problem(const char *name)
{
    const struct group *group = group_by_name(name);
    if (!group)
        return "is not a group; `pqmeter-probe --list-groups` names them";
    if (!group_is_usable(group))
        return "needs the historical module; run `make historical`, then add "
               "--historical build/historical";
    return NULL;
}

size_t group_client_share_bytes(const struct group *group)
{
    return (group->curve ? group->curve->share_bytes : 0) +
           (group->kem ? group->kem->public_key_bytes : 0);
}

size_t group_server_share_bytes(const struct group *group)
{
    return (group->curve ? group->curve->share_bytes : 0) +
           (group->kem ? group->kem->ciphertext_bytes : 0);
}

size_t group_secret_bytes(const struct group *group)
{
    return (group->curve ? group->curve->secret_bytes : 0) +
           (group->kem ? group->kem->secret_bytes : 0);
}
