"""The long runs in bench/, at their smallest."""

from bench.broker_restarts import restart
from bench.soak import KINDS, soak


def test_ids_stored_equal_ids_sent_after_a_kill_of_each_part(tmp_path, broker, topic, clickhouse):
    sent, stored = soak(tmp_path, broker, topic, clickhouse, kills=len(KINDS), seed=1)
    assert len(sent) > 100
    assert sorted(stored) == sorted(sent)


def test_serve_and_ingest_store_and_measure_lag_again_after_a_restart(tmp_path, broker, topic):
    recoveries = restart(tmp_path, broker, topic, restarts=1)
    assert {name: len(own) for name, own in recoveries.items()} == {"serve": 1, "ingest": 1}
