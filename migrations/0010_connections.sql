-- The connections outside the hotspots, and counts in which each record appears once.
ALTER TABLE results
    ADD COLUMN IF NOT EXISTS everyone_else Array(Tuple(
        side String, dimension String, segment String, arm String, series String,
        baseline String, decision String, reason String, status String, share Nullable(Float64),
        p Nullable(Float64), value Nullable(Float64), low Nullable(Float64),
        high Nullable(Float64))),
    ADD COLUMN IF NOT EXISTS connections Array(Tuple(
        side String, arm String, minute Nullable(DateTime('UTC')), records Int64, failures Int64))
SETTINGS alter_sync = 2, mutations_sync = 2;

CREATE OR REPLACE VIEW result_everyone_else AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.dimension AS dimension,
    r.segment AS segment, r.arm AS arm, r.series AS series, r.baseline AS baseline,
    r.decision AS decision, r.reason AS reason, r.status AS status, r.share AS share, r.p AS p,
    r.value AS value, r.low AS low, r.high AS high
FROM results FINAL ARRAY JOIN results.everyone_else AS r;

CREATE OR REPLACE VIEW result_connections AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.arm AS arm, r.minute AS minute,
    r.records AS records, r.failures AS failures
FROM results FINAL ARRAY JOIN results.connections AS r;
