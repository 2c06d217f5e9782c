/* The TLS groups: the key exchanges that an arm can offer. The table is in groups.def,
 * which lives in the analysis's model/ because Python reads it too. */
#pragma once

#include "crypto/curve.h"
#include "crypto/kem.h"

enum assigner { IANA, OQS_PROVIDER, PRIVATE };

/* Which part of a hybrid comes first, in both key shares and in the secret. */
enum order { CURVE_FIRST, KEM_FIRST };

struct group {
    const char *name;
    uint16_t id;
    enum assigner assigner;
    const struct curve *curve; /* NULL for a KEM alone */
    const char *kem_name;      /* NULL for a classical group */
    enum order order;
    int security_bits;
    const struct kem *kem; /* NULL too for a historical KEM that is not loaded */
};

extern struct group groups[];
extern const size_t group_count;

/* Gives each group its KEM. `historical` is the folder of the historical module, or NULL. */
void groups_load(const char *historical);

/* Matches in any letter case. Returns NULL if there is none. */
const struct group *group_by_name(const char *name);
const struct group *group_by_id(uint16_t id);

/* The name of any group in the table, also of one that no arm can offer, or NULL. */
const char *group_name_of(uint16_t id);

/* Returns NULL if the name is that of a group that can be used, else what is wrong with it. */
const char *group_name_problem(const char *name);

bool group_is_usable(const struct group *group);
size_t group_client_share_bytes(const struct group *group);
size_t group_server_share_bytes(const struct group *group);
size_t group_secret_bytes(const struct group *group);
