"""What is resampled, what is decided, and what a reader is warned of."""

import re

import numpy as np
import polars as pl
import pytest

from pqmeter_analysis.model.budget import Budget
from pqmeter_analysis.model.errors import ReportError
from tests.analysis.timings import compared, lognormal, timings, warned, with_failures

COUNT = 2000
A, B = (lognormal(seed, COUNT, spread=0.05) for seed in (1, 2))
PLACES = np.arange(COUNT)


@pytest.mark.parametrize(
    ("added", "budget", "decision"),
    [
        (4, None, "within_budget"),
        (5, None, "undecided"),
        (6, None, "over_budget"),
        (6, "p50=1%:7ms,p95=none", "within_budget"),
        (6, "p50=14%:1ms,p95=none", "within_budget"),
        (6, "p50=14%:1ms", "over_budget"),
        (2, "p99=200us", "over_budget"),
    ],
)
def test_an_arm_may_add_the_larger_of_the_two_amounts(report_on, added, budget, decision):
    report = report_on(timings("A", A), timings("B", A + added), budget=budget)
    assert compared(report).verdict.decision == decision
    assert report.within_budget == (decision == "within_budget")


def test_few_connections_without_a_failure_prove_nothing_and_the_advice_is_enough(report_on):
    def verdict(count):
        return compared(report_on(timings("A", A[:count]), timings("B", B[:count]))).verdict

    early = verdict(200)
    assert (early.time, early.failures, early.decision) == ("within_budget", *["undecided"] * 2)
    advised = int(re.search(r"about (\d+) connections", early.reason)[1])
    assert advised < 900
    assert verdict(advised).decision == "within_budget"


def test_one_slow_path_among_twelve_is_named_though_the_pooled_median_hides_it(report_on):
    client = PLACES % 12
    round_trip = np.geomspace(2, 280, 12)[client] / 50
    slowdown = np.where(client == 3, 2, 1)
    columns = {"client": [f"probe-{each}" for each in client], "second": PLACES}
    report = report_on(
        timings("A", A * round_trip, **columns), timings("B", B * round_trip * slowdown, **columns)
    )
    comparison = compared(report)
    assert len(comparison.paths) == 12
    assert comparison.differences[0].value == pytest.approx(0, abs=3)
    assert comparison.verdict.decision == "over_budget"
    assert "probe-3," in comparison.verdict.reason
    assert report.answer[0].startswith("Over budget on 1 of 12 paths. On probe-3, B adds 7.7 ms")
    assert warned(report, "only the 12 paths that you measured")


def test_few_clients_that_each_used_one_arm_decide_nothing(report_on):
    report = report_on(
        timings("A", A, client=PLACES % 5, second=PLACES),
        timings("B", B + 30, client=5 + PLACES % 5, second=PLACES),
    )
    assert (report.segments[0].resampling, report.segments[0].units) == ("clients", 10)
    assert compared(report).verdict.decision == "undecided"


def test_sixty_clients_cannot_bound_the_slowest_hundredth_of_a_population(report_on):
    arm = report_on(timings("A", A, client=PLACES % 60), percentiles=(90, 99)).segments[0].arms[0]
    assert [each.bootstrap.high is None for each in arm.percentiles] == [False, True]


def test_unmatched_arms_measured_one_after_the_other_get_no_time_blocks_and_a_warning(report_on):
    report = report_on(
        timings("A", A, client="x", second=PLACES),
        timings("B", B, client="x", second=COUNT + PLACES),
        match="none",
    )
    assert report.segments[0].resampling == "connections"
    assert warned(report, "differ in their time of measuring")
    assert warned(report, "assume that connections are independent")


def test_a_clock_that_is_years_off_does_not_wreck_the_time_blocks(report_on):
    seconds = np.where(PLACES < 3, -1.5e9, PLACES)
    report = report_on(*(timings(arm, A, client="x", second=seconds) for arm in "AB"))
    assert (report.segments[0].resampling, report.segments[0].units) == ("time_blocks", 32)


@pytest.mark.parametrize(
    ("field", "values"),
    [("resumed", [True, False]), ("os", ["ios", "linux"]), ("ip_version", [4, 6])],
)
def test_arms_with_different_mixes_are_matched_or_else_called_confounded(report_on, field, values):
    even, skewed = np.resize(values, COUNT), np.resize([*values, values[0]], COUNT)
    uneven = timings("A", A, **{field: even}), timings("B", B, **{field: skewed})
    assert compared(report_on(*uneven)).matched.fields == (field,)
    assert warned(report_on(*uneven, match="none"), f"--by {field}")
    balanced = report_on(uneven[0], timings("B", B, **{field: even}))
    assert not compared(balanced).matched
    assert not warned(balanced, "confounded")


def test_arms_that_share_no_vantage_have_no_difference(report_on):
    comparison = compared(
        report_on(timings("A", A, vantage="oslo"), timings("B", B, vantage="lima"))
    )
    assert (comparison.verdict.code, comparison.differences[0].value) == ("no_like", None)
    assert comparison.matched.unmatched_differences[0].value == pytest.approx(0, abs=0.3)
    assert "--match none" in comparison.verdict.reason


def test_one_client_with_much_of_the_data_is_warned_of(report_on):
    client = np.where(PLACES < COUNT // 2, 0, PLACES)
    assert warned(report_on(*(timings(arm, A, client=client) for arm in "AB")), "holds 50%")


def test_a_true_crossover_is_found_with_its_size(report_on):
    a, b = lognormal(3, 20_000, spread=0.6), lognormal(4, 20_000, median=60, spread=0.3)
    [crossover] = compared(report_on(timings("A", a), timings("B", b))).crossovers
    # The two log-normal curves meet at z = ln(60 / 50) / 0.3, which is p72.8.
    assert crossover.low < 72.8 < crossover.high
    assert (crossover.faster_above, crossover.percentile) == ("B", pytest.approx(72.8, abs=2))
    assert crossover.size > 50


def test_loss_bytes_kem_times_and_round_trips_are_described(report_on):
    lost = (PLACES % 10 == 0).astype(int)
    shared = {"rtt_us": 50_000, "out_of_order": 0}
    report = report_on(
        timings("A", A, retransmits=0, client_hello_bytes=200, **shared),
        timings(
            "B",
            A + 50 + 1000 * lost,
            retransmits=lost,
            client_hello_bytes=1384,
            keygen_us=20 + PLACES % 3,
            kem_path="avx2",
            **shared,
        ),
    )
    arm, comparison = report.segments[0].arms[1], compared(report)
    assert (arm.loss_rate, arm.bytes, arm.kem_paths) == (0.1, {"client_hello": 1384}, ("avx2",))
    assert arm.kem == {"keygen": pytest.approx(0.021, rel=1e-3)}
    assert comparison.differences[3].value > 1000
    assert comparison.without_loss[3].value == pytest.approx(50, abs=0.5)
    assert comparison.extra_round_trips == pytest.approx(1, abs=0.02)
    assert warned(report, "extra 1.0 round")


@pytest.mark.parametrize(("size", "is_warned"), [(1404, True), (1804, False)])
def test_a_hello_that_fits_one_packet_proves_less_about_failures(report_on, size, is_warned):
    hybrid = timings("B", B, client_hello_bytes=size, origin="measured")
    assert warned(report_on(timings("A", A), hybrid), "fits in one packet") == is_warned


def test_each_of_many_arms_is_compared_with_the_baseline(report_on):
    rows = [
        timings("A", A),
        timings("B", A + 9),
        timings("C", A),
        timings("D", with_failures(A, 50)),
    ]
    comparisons = report_on(*rows).segments[0].comparisons
    assert [(each.arm, each.verdict.time, each.verdict.failures) for each in comparisons] == [
        ("B", "over_budget", "within_budget"),
        ("C", "within_budget", "within_budget"),
        ("D", "within_budget", "over_budget"),
    ]


@pytest.mark.parametrize(
    ("arms", "named", "baseline"),
    [
        (("P-256", "Z"), "Z", "Z"),
        (("A", "X25519"), None, "X25519"),
        (("B", "A"), None, "A"),
        (("0x11ec", "29"), None, "29"),
        (("mlkem768_ms", "x25519_ms"), None, "x25519_ms"),
        (("4588", "prime256v1"), None, "prime256v1"),
    ],
)
def test_the_baseline_is_the_named_one_else_the_classical_else_the_first(
    report_on, arms, named, baseline
):
    rows = pl.concat(timings(arm, [1], baseline=named) for arm in arms)
    report = report_on(rows, baseline=None)
    assert report.baseline == baseline
    assert warned(report, "first by name") == (baseline == "A")


@pytest.mark.parametrize("text", ["", "p50", "p50=5", "p100=1ms", "p50=1ms,p50=2ms", "failures=1%"])
def test_an_unreadable_budget_is_refused_with_an_example(text):
    with pytest.raises(ReportError, match="write a budget like p50="):
        Budget.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "p50=none,p95=none,p99.9=0.00001%:0.00002ms,failures=1pp",
        "p50=1234567ms,p95=1%,failures=0.00001pp",
    ],
)
def test_a_budget_reads_back_as_it_is_written(text):
    assert str(Budget.parse(text)) == text
