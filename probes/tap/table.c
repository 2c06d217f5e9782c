#include "tap/table.h"

#include "crypto/random.h"
#include "tap/memory.h"

#include <string.h>

/* About two of the smallest connections. */
#define MEMORY_BYTES_PER_BUCKET 400

void table_open(struct table *table, size_t memory_bytes)
{
    table->bucket_count = memory_bytes / MEMORY_BYTES_PER_BUCKET + 1;
    table->buckets = counted_allocate(table->bucket_count * sizeof *table->buckets);
    for (size_t i = 0; i < COUNT_OF(table->seeds); i++)
        table->seeds[i] = random_bits();
    for (int stage = 0; stage < STAGES; stage++)
        TAILQ_INIT(&table->stages[stage]);
}

void table_close(struct table *table)
{
    counted_free(table->buckets);
}

/* Dietzfelbinger's multiply-shift hash. Its seeds are secret, so that a sender cannot choose
 * addresses that all fall in one bucket. */
static uint32_t hash(const struct table *table, const struct socket_name *socket)
{
    uint32_t words[4];
    memcpy(words, socket->address, sizeof words);
    uint64_t sum = table->seeds[4] * socket->port + table->seeds[5];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        sum += table->seeds[i] * words[i];
    return (uint32_t)(sum >> 32);
}

/* The same for both directions. */
static struct bucket *bucket_of(const struct table *table, const struct packet *packet)
{
    uint32_t both = hash(table, &packet->source) ^ hash(table, &packet->destination);
    return &table->buckets[both % table->bucket_count];
}

static bool is_same(const struct socket_name *one, const struct socket_name *other)
{
    return one->port == other->port &&
           memcmp(one->address, other->address, sizeof one->address) == 0;
}

enum sender sender_of(const struct connection *connection, const struct packet *packet)
{
    return is_same(&connection->sockets[CLIENT], &packet->source) ? CLIENT : SERVER;
}

struct connection *table_add(struct table *table, const struct packet *packet, enum sender sender)
{
    struct connection *connection = counted_allocate(sizeof *connection);
    connection->sockets[sender] = packet->source;
    connection->sockets[!sender] = packet->destination;
    connection->ip_version = packet->ip_version;
    connection->protocol = packet->protocol;
    connection->stage = HALF_OPEN;
    connection->first_seen_ns = connection->stage_began_ns = packet->unix_ns;
    struct bucket *bucket = bucket_of(table, packet);
    LIST_INSERT_HEAD(bucket, connection, in_bucket);
    TAILQ_INSERT_TAIL(&table->stages[HALF_OPEN], connection, in_stage);
    return connection;
}

struct connection *table_find(const struct table *table, const struct packet *packet,
                              const struct connection *after)
{
    struct connection *each =
        after ? LIST_NEXT(after, in_bucket) : LIST_FIRST(bucket_of(table, packet));
    for (; each; each = LIST_NEXT(each, in_bucket)) {
        enum sender sender = sender_of(each, packet);
        if (each->protocol == packet->protocol && each->ip_version == packet->ip_version &&
            is_same(&each->sockets[sender], &packet->source) &&
            is_same(&each->sockets[!sender], &packet->destination))
            return each;
    }
    return NULL;
}

void table_move(struct table *table, struct connection *connection, enum stage stage,
                int64_t now_ns)
{
    TAILQ_REMOVE(&table->stages[connection->stage], connection, in_stage);
    TAILQ_INSERT_TAIL(&table->stages[stage], connection, in_stage);
    connection->stage = stage;
    connection->stage_began_ns = now_ns;
}

struct connection *table_oldest(const struct table *table, enum stage stage)
{
    return TAILQ_FIRST(&table->stages[stage]);
}

void table_remove(struct table *table, struct connection *connection)
{
    LIST_REMOVE(connection, in_bucket);
    TAILQ_REMOVE(&table->stages[connection->stage], connection, in_stage);
    counted_free(connection);
}
