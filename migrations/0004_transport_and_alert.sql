ALTER TABLE records ADD COLUMN IF NOT EXISTS transport LowCardinality(Nullable(String));
-- Rows that were stored without the column get their alert from the probe's words.
ALTER TABLE records ADD COLUMN IF NOT EXISTS alert LowCardinality(Nullable(String))
    DEFAULT nullIf(extract(ifNull(error, ''), '^(?:received|sent) the alert: ([^(]*[^( ])'), '');
