ALTER TABLE records
    ADD COLUMN IF NOT EXISTS offered_signature LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS client_signature LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS client_certificate_bytes Nullable(UInt32) CODEC(T64, LZ4);
ALTER TABLE samples
    ADD COLUMN IF NOT EXISTS offered_signature LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS client_signature LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS client_certificate_bytes Nullable(UInt32) CODEC(T64, LZ4);

-- The view copies only the columns that there were when it was made.
DROP VIEW IF EXISTS sampling SYNC;
CREATE MATERIALIZED VIEW IF NOT EXISTS sampling TO samples AS
SELECT * FROM records WHERE lot_by_id < 2048 OR lot_by_client < 2048 OR outcome != 'ok';
