-- Codes for verdicts and warnings, and the tables of checks, hotspots and like-for-like matching.
ALTER TABLE results
    MODIFY COLUMN verdicts Array(Tuple(
        side String, dimension String, segment String, arm String, series String,
        baseline String, decision String, time String, failures String, reason String,
        added_p50 String, added_p95 String, crossover String, rank Int64,
        failure_difference Nullable(Float64), failure_difference_low Nullable(Float64),
        failure_difference_high Nullable(Float64), share_not_slower Nullable(Float64),
        code String)),
    MODIFY COLUMN notes Array(Tuple(
        side String, dimension String, segment String, kind String, text String, position Int64,
        code String)),
    ADD COLUMN IF NOT EXISTS checks Array(Tuple(
        side String, dimension String, segment String, arm String, series String,
        baseline String, decision String, p Nullable(Float64), value Nullable(Float64),
        low Nullable(Float64), high Nullable(Float64), allowed Nullable(Float64),
        baseline_value Nullable(Float64))),
    ADD COLUMN IF NOT EXISTS hotspots Array(Tuple(
        side String, dimension String, segment String, arm String, series String,
        baseline String, field String, field_value String, reason String, status String,
        position Int64, share Nullable(Float64), p Nullable(Float64), value Nullable(Float64),
        low Nullable(Float64), high Nullable(Float64))),
    ADD COLUMN IF NOT EXISTS matching Array(Tuple(
        side String, dimension String, segment String, arm String, series String,
        baseline String, fields String, status String, share Nullable(Float64),
        p Nullable(Float64), value Nullable(Float64), low Nullable(Float64),
        high Nullable(Float64)))
SETTINGS alter_sync = 2, mutations_sync = 2;

CREATE OR REPLACE VIEW result_verdicts AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.dimension AS dimension,
    r.segment AS segment, r.arm AS arm, r.series AS series, r.baseline AS baseline,
    r.decision AS decision, r.time AS time, r.failures AS failures, r.reason AS reason,
    r.added_p50 AS added_p50, r.added_p95 AS added_p95, r.crossover AS crossover, r.rank AS rank,
    r.failure_difference AS failure_difference, r.failure_difference_low AS failure_difference_low,
    r.failure_difference_high AS failure_difference_high, r.share_not_slower AS share_not_slower,
    r.code AS code
FROM results FINAL ARRAY JOIN results.verdicts AS r;

CREATE OR REPLACE VIEW result_notes AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.dimension AS dimension,
    r.segment AS segment, r.kind AS kind, r.text AS text, r.position AS position, r.code AS code
FROM results FINAL ARRAY JOIN results.notes AS r;

CREATE OR REPLACE VIEW result_checks AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.dimension AS dimension,
    r.segment AS segment, r.arm AS arm, r.series AS series, r.baseline AS baseline,
    r.decision AS decision, r.p AS p, r.value AS value, r.low AS low, r.high AS high,
    r.allowed AS allowed, r.baseline_value AS baseline_value
FROM results FINAL ARRAY JOIN results.checks AS r;

CREATE OR REPLACE VIEW result_hotspots AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.dimension AS dimension,
    r.segment AS segment, r.arm AS arm, r.series AS series, r.baseline AS baseline,
    r.field AS field, r.field_value AS field_value, r.reason AS reason, r.status AS status,
    r.position AS position, r.share AS share, r.p AS p, r.value AS value, r.low AS low,
    r.high AS high
FROM results FINAL ARRAY JOIN results.hotspots AS r;

CREATE OR REPLACE VIEW result_matching AS
SELECT experiment, simulated, refreshed_at, r.side AS side, r.dimension AS dimension,
    r.segment AS segment, r.arm AS arm, r.series AS series, r.baseline AS baseline,
    r.fields AS fields, r.status AS status, r.share AS share, r.p AS p, r.value AS value,
    r.low AS low, r.high AS high
FROM results FINAL ARRAY JOIN results.matching AS r;
