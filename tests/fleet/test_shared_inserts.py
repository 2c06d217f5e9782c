import threading

import pytest

from pqmeter_ingest.shared_inserts import SharedInserts
from pqmeter_store.dead_letters import latest_dead_letters
from pqmeter_store.engine import StoreError
from pqmeter_store.store import Store
from tests.ingest.lines import line, lines, stored


class Held(Store):
    """Its inserts wait for `release`, and raise `fault` for a batch with the arm "bad"."""

    def __init__(self, engine, fault=None):
        super().__init__(engine)
        self.begun, self.release = threading.Event(), threading.Event()
        self.fault, self.sizes = fault, []

    def insert(self, records):
        self.begun.set()
        assert self.release.wait(60)
        self.sizes.append(records.height)
        if "bad" in records["arm"]:
            raise self.fault
        super().insert(records)


def posted_during_an_insert(held, bodies):
    inserts = SharedInserts(held, source="http")
    first = inserts.submit(line(0))
    assert held.begun.wait(60)
    receipts = [inserts.submit(body) for body in bodies]
    assert not any(each.done() for each in (first, *receipts))
    held.release.set()
    return receipts


def test_posts_share_an_insert_and_each_gets_its_own_receipt_once_it_is_stored(store):
    held = Held(store.engine)
    bodies = [line(1), b"", b"\n" + line(2) + b'\n{"v":', b"1}\n" + lines([3, 4])]
    receipts = [each.result(60) for each in posted_during_an_insert(held, bodies)]
    assert [(each.accepted, [bad.line for bad in each.refusals]) for each in receipts] == [
        (1, []),
        (0, []),
        (1, [3]),
        (2, [1]),
    ]
    assert (held.sizes, stored(store).height) == ([1, 4], 5)
    letters = latest_dead_letters(store.engine, limit=9)
    assert {(each.line, each.data) for each in letters} == {(3, b'{"v":'), (1, b"1}")}


@pytest.mark.parametrize(
    ("fault", "failed"), [(StoreError(), [True, True, True]), (ValueError(), [False, True, False])]
)
def test_a_failed_insert_fails_all_its_posts_and_a_posts_own_fault_only_itself(
    store, fault, failed
):
    bodies = [line(1), line(2, arm="bad"), line(3)]
    receipts = posted_during_an_insert(Held(store.engine, fault), bodies)
    assert [each.exception(60) is fault for each in receipts] == failed
    assert stored(store).height == 1 + failed.count(False)
