import pytest

import pqmeter
from pqmeter_store.store import open_store
from tests.records import batch


def test_a_size_is_the_mean_of_the_records_that_have_one(tmp_path):
    sizes = {"client_hello_bytes": [None, 200, 400, None], "certificate_bytes": [900, None] * 2}
    with open_store(tmp_path) as store:
        store.insert(batch(handshake_us=[1000] * 4, **sizes))
    arm = pqmeter.report("test", store=tmp_path).segments[0].arms[0]
    assert (arm.connections, arm.bytes) == (4, {"client_hello": 300, "certificate": 900})


@pytest.mark.parametrize("count", [127, 128, 300])
def test_each_of_many_segments_keeps_its_own_records(tmp_path, count):
    numbers = range(1, count + 1)
    with open_store(tmp_path) as store:
        store.insert(batch(asn=numbers, handshake_us=[1000 * number for number in numbers]))
    segments = pqmeter.report("test", store=tmp_path, by="asn").segments[1:]
    medians = {each.segment["asn"]: each.arms[0].percentiles[0].value for each in segments}
    assert medians == {number: number for number in numbers}
