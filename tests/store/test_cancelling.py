import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pqmeter_store.cancelling import CancellableEngine, CancelledError

HALF_A_MINUTE = "SELECT sum(sleepEachRow(0.05)) FROM numbers(600) SETTINGS max_block_size = 1"


def test_a_query_that_arrives_after_the_first_kill_is_stopped_too(store, monkeypatch):
    query, execute = store.engine.query, store.engine.execute
    on_its_way, killed = threading.Event(), threading.Event()

    def late(sql, parameters=None):
        on_its_way.set()
        assert killed.wait(30)
        return query(sql, parameters)

    def kill(sql):
        try:
            execute(sql)
        finally:
            killed.set()

    monkeypatch.setattr(store.engine, "query", late)
    monkeypatch.setattr(store.engine, "execute", kill)
    engine = CancellableEngine(store.engine)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(engine.query, HALF_A_MINUTE)
        assert on_its_way.wait(30)
        engine.cancel()
        with pytest.raises(CancelledError):
            reading.result()
