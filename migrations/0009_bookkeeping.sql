-- Imports and deletions that take several statements. Once one has its row here, whoever opens
-- the store finishes it, and then writes the row again with `done` set.
CREATE TABLE IF NOT EXISTS journal
(
    id String,
    work String,
    done UInt8
)
ENGINE = ReplacingMergeTree(done)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- The key of a server's pseudonyms. Workers that start together insert it under one
-- deduplication token, so only the first insert is kept.
CREATE TABLE IF NOT EXISTS secrets
(
    name String,
    value String,
    version UInt8
)
ENGINE = ReplacingMergeTree(version)
ORDER BY name
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, non_replicated_deduplication_window = 10;

-- A cluster's shards when the first record was stored. Each slot's row lies on its own shard.
CREATE TABLE IF NOT EXISTS shards
(
    slot UInt32,
    shard UInt32,
    slots UInt32
)
ENGINE = ReplacingMergeTree(slots)
ORDER BY slot
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
