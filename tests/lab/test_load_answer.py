"""A load test opens with its answer in words."""

from collections import Counter

import pytest

from pqmeter_lab.load_answer import load_answer
from pqmeter_lab.throughput import Throughput


def load(arm, *processor_ms, rate=500, failed=0):
    return Throughput(
        arm=arm,
        labels={},
        rates=(rate,),
        connections=100,
        failures=+Counter(timeout=failed),
        server_busy=None,
        processor_s=tuple(each / 1e3 for each in processor_ms),
    )


TODAY = load("today", 0.49, 0.5, 0.51, rate=1500)


def test_it_gives_the_cores_first_and_then_what_each_arm_adds():
    assert load_answer([TODAY, load("new", 1.19, 1.2, 1.21)], at=20_000) == (
        "For 20,000 handshakes a second, the server needs 10 cores with today and 24 with new. "
        "With today, a connection takes 0.5 ms of its processor time. "
        "With new it takes 1.2 ms, which is 140% more. "
        "In this test, the server completed 1,500 connections a second with today and 500 with new."
    )


@pytest.mark.parametrize("processor_ms", [(0.4, 0.6, 0.8), (2,)])
def test_a_difference_that_the_bursts_do_not_establish_may_be_chance(processor_ms):
    assert "may be chance for new" in load_answer([TODAY, load("new", *processor_ms)], at=None)


def test_without_processor_time_it_gives_the_rates_and_the_failures():
    loads = [load("today", failed=100, rate=0), load("new", failed=5)]
    assert load_answer(loads, at=None) == (
        "In this test, the server completed 500 connections a second with new. "
        "With today, 100% of the connections failed. With new, 5% of the connections failed."
    )
