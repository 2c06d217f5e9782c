-- Lets a report on one hour skip the rest of the experiment.
ALTER TABLE records ADD INDEX IF NOT EXISTS by_time ts TYPE minmax GRANULARITY 1;
ALTER TABLE records MATERIALIZE INDEX by_time SETTINGS mutations_sync = 2;
