-- Each record draws two lots, from 0 to 65,535: one by its id and one by its client. A sample of
-- any size is the records whose lot is below some number.
ALTER TABLE records
    ADD COLUMN IF NOT EXISTS lot_by_id UInt16 MATERIALIZED toUInt16(cityHash64(id) % 65536),
    ADD COLUMN IF NOT EXISTS lot_by_client UInt16
        MATERIALIZED if(client_key = 0, lot_by_id, toUInt16(bitShiftRight(client_key, 48)));
ALTER TABLE records MATERIALIZE COLUMN lot_by_id SETTINGS mutations_sync = 2;
ALTER TABLE records MATERIALIZE COLUMN lot_by_client SETTINGS mutations_sync = 2;

-- The lowest 1/32 of each kind of lot, and every failure. The view only filters, so copies of a
-- record collapse here as they do in `records`. The table takes over any retention.
CREATE TABLE IF NOT EXISTS samples AS records;
CREATE MATERIALIZED VIEW IF NOT EXISTS sampling TO samples AS
SELECT * FROM records WHERE lot_by_id < 2048 OR lot_by_client < 2048 OR outcome != 'ok';
INSERT INTO samples
SELECT * FROM records WHERE lot_by_id < 2048 OR lot_by_client < 2048 OR outcome != 'ok';
