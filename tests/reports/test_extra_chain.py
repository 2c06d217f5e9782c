"""Cost and failures against the size of the chain, on simulated visitors."""

import numpy as np
import pytest

from pqmeter_reports.render import render
from tests.analysis.timings import lognormal, timings, with_failures

COUNT = 1500


@pytest.fixture
def visited(report_on):
    def report(*, ms_a_kb, window_kb=99, limit_kb=99, label='{"assigned":"server"}'):
        arms = []
        for kb in (0, 4, 9, 15):
            rtt = lognormal(kb, COUNT, median=40, spread=0.1)
            ms = rtt * (1 + (kb > window_kb)) + ms_a_kb * kb
            ms = with_failures(ms, 90) if kb > limit_kb else ms
            fields = {"certificate_bytes": 1000 * (2 + kb), "rtt_us": 1000 * rtt, "labels": label}
            arms.append(timings(f"{kb}kB", ms, side="server", client=np.arange(COUNT), **fields))
        return report_on(*arms, baseline="0kB")

    return report


def test_the_step_and_the_rise_in_failures_are_found_between_the_right_sizes(visited):
    report = visited(ms_a_kb=0.1, window_kb=6, limit_kb=12)
    found = report.extra_chain
    assert [each.extra_bytes for each in found.sizes] == [4000, 9000, 15_000]
    assert (found.step.above_bytes, found.step.up_to_bytes) == (4000, 9000)
    assert (found.failures_rise.above_bytes, found.failures_rise.up_to_bytes) == (9000, 15_000)
    assert "round trip once the chain grows by somewhere between 4 and 9 kB." in report.answer[0]
    assert "ML-DSA-44 would add about 9.5 kB, which may be past the rise" in report.answer[0]
    assert "a chain that is 15 kB larger" in report.answer[1]
    assert "Failures added, against size" in render(report, "html")


def test_a_slow_link_on_which_every_byte_takes_time_has_no_step(visited):
    found = visited(ms_a_kb=8).extra_chain
    assert (found.step, found.failures_rise) == (None, None)


def test_other_experiments_get_no_such_part(visited):
    assert visited(ms_a_kb=0.1, label="{}").extra_chain is None
