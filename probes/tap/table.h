/* The connections, by their addresses and, within each stage, by age. */
#pragma once

#include "tap/connection.h"

struct table {
    LIST_HEAD(bucket, connection) * buckets;
    size_t bucket_count;
    uint64_t seeds[6];
    TAILQ_HEAD(, connection) stages[STAGES];
};

/* The table must not move afterwards. */
void table_open(struct table *table, size_t memory_bytes);

/* Every connection must have been removed. */
void table_close(struct table *table);

/* Adds a half-open connection between the packet's two sockets. */
struct connection *table_add(struct table *table, const struct packet *packet, enum sender sender);

/* The newest connection between the packet's sockets, or the next older one than `after`. QUIC
 * allows several. Returns NULL if there is none. */
struct connection *table_find(const struct table *table, const struct packet *packet,
                              const struct connection *after);

void table_move(struct table *table, struct connection *connection, enum stage stage,
                int64_t now_ns);

/* The connection that has been in this stage the longest, or NULL. */
struct connection *table_oldest(const struct table *table, enum stage stage);

void table_remove(struct table *table, struct connection *connection);

enum sender sender_of(const struct connection *connection, const struct packet *packet);
