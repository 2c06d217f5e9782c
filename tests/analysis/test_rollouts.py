"""Rollouts on which a pooled comparison is confidently wrong. All are simulated."""

import re

import numpy as np
import polars as pl
import pytest

from bench.calibration import models, random_rollouts, studies
from bench.calibration.misleading_rollouts import MISLEADING
from bench.calibration.records import DAY_S, OBSERVED, failing, named, numbered, probes, records
from bench.calibration.rollouts import ROLLOUTS, compared, nearer_clients_offer_it
from bench.calibration.stored import report_of

COUNT = 8000


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def noise(rng, count=COUNT, spread=0.05):
    return rng.lognormal(0, spread, count)


def codes(report):
    return {each.code for each in report.findings}


def outcome(report):
    return compared(report).verdict.decision, compared(report).verdict.code


@pytest.mark.parametrize("name", ROLLOUTS | MISLEADING)
def test_each_ordinary_rollout_gets_the_right_answer_in_at_most_80_words(name):
    shares = studies.rollout((ROLLOUTS | MISLEADING)[name], 1)
    assert shares["right"] == shares["at most 80 words"] == 1


def test_random_rollouts_get_no_wrong_verdict_and_the_clear_ones_get_one():
    shares = random_rollouts.study(15)
    assert shares["wrong within_budget"] + shares["wrong over_budget"] == 0
    assert shares["decided, of the clear ones"] >= 0.8


def test_like_for_like_intervals_hold_the_truth_and_are_not_needlessly_wide():
    found = [compared(each) for each in studies.reports(nearer_clients_offer_it, 60, seed=1)]
    medians = [each.differences[0] for each in found]
    assert np.mean([studies.covers(each, 15) for each in medians]) >= 0.88
    spread = np.std([each.value for each in medians])
    assert np.mean([each.high - each.low for each in medians]) < 1.5 * 2 * 1.96 * spread
    assert np.mean([each.matched.unmatched_differences[0].value for each in found]) < 0


@pytest.mark.parametrize("by_client", [False, True])
def test_a_randomised_population_is_left_alone_and_has_no_hotspot(by_client):
    shares = studies.decisions(models.population(2000, 10_000, by_client=by_client), 20)
    assert (shares["matched"], shares["hotspot"]) == (0, 0)


def test_a_like_for_like_difference_does_not_move_with_a_strata_share_of_an_arm(rng):
    is_far, luck = rng.random(40_000) < 0.5, rng.random(40_000)
    usual, target = np.where(is_far, 90, 30) * noise(rng, 40_000), numbered("target", is_far)
    for far_share in (0.05, 0.3, 0.9):
        in_arm = luck < np.where(is_far, far_share, 0.5)
        report = report_of(records(in_arm, usual + 3 * in_arm, target=target), percentiles="20,95")
        assert [each.value for each in compared(report).differences] == pytest.approx(
            [3, 3], abs=0.7
        )


def test_failure_rates_are_not_matched_on_a_field_that_failures_lack(rng):
    is_ios = rng.random(40_000) < 0.5
    in_arm = rng.random(40_000) < np.where(is_ios, 0.2, 0.8)
    ms = failing(50 * noise(rng, 40_000), rng, np.where(in_arm, 0.049, 0.005))
    for unknown in (None, "unknown"):
        system = named(["android", "ios", unknown], np.where(np.isinf(ms), 2, is_ios))
        comparison = compared(report_of(records(in_arm, ms, os=system)))
        assert (comparison.matched.fields, comparison.matched.failure_fields) == (("os",), ())
        assert comparison.failure_difference.value == pytest.approx(0.044, abs=0.004)
        assert comparison.verdict.failures == "over_budget"


def test_failure_rates_are_matched_on_a_field_that_failures_have(rng):
    is_flaky = rng.random(60_000) < 0.5
    in_arm = rng.random(60_000) < np.where(is_flaky, 0.8, 0.2)
    ms = failing(50 * noise(rng, 60_000), rng, 0.03 * is_flaky)
    comparison = compared(report_of(records(in_arm, ms, target=numbered("target", is_flaky))))
    assert comparison.failure_difference.low < 0 < comparison.failure_difference.high < 0.005


@pytest.mark.parametrize("field", ["rtt_ms", "transport"])
def test_the_round_trip_and_the_transport_of_an_interleaving_probe_are_part_of_its_arm(rng, field):
    in_arm = np.arange(COUNT) % 2
    rtt = 20.0 + 30 * in_arm
    differing = {field: rtt if field == "rtt_ms" else named(["tcp", "quic"], in_arm)}
    rows = records(in_arm, rtt * noise(rng), second=np.arange(COUNT), run="one", **differing)
    report = report_of(rows.with_columns(client=pl.lit("probe"), vantage=pl.lit("probe")))
    assert compared(report).matched is None
    assert compared(report).differences[0].value == pytest.approx(30, abs=0.3)
    assert ("quic_includes_connecting" in codes(report)) == (field == "transport")


def test_the_time_to_connect_is_never_matched_on_the_round_trip(rng):
    rows = nearer_clients_offer_it(rng)
    assert compared(report_of(rows)).matched.fields == ("rtt_us",)
    assert (
        compared(report_of(rows.with_columns(connect_us="handshake_us"), metric="connect")).matched
        is None
    )


def test_an_assigned_arm_that_broke_resumption_does_not_pass(rng):
    in_arm = rng.random(COUNT) < 0.5
    resumed = rng.random(COUNT) < np.where(in_arm, 0.05, 0.9)
    rows = records(in_arm, np.where(resumed, 20, 60) * noise(rng), resumed=resumed)
    assert outcome(report_of(rows)) == ("undecided", "resumption_differs")
    assert outcome(report_of(rows, baseline="B")) == ("within_budget", "within_budget")


def test_servers_that_each_ran_one_arm_are_compared_and_the_report_says_so(rng):
    server = rng.integers(6, size=COUNT)
    rows = records(server < 3, 50 * noise(rng), vantage=numbered("edge", server), side="server")
    report = report_of(rows)
    assert (compared(report).matched, outcome(report)[0]) == (None, "within_budget")
    assert "one_arm_a_server" in codes(report)


def test_the_lab_and_an_import_without_times_are_not_matched_on_time(rng):
    in_arm = np.arange(COUNT) >= COUNT // 2
    in_lab = records(in_arm, 50 * noise(rng), second=np.arange(COUNT), origin="emulated")
    imported = report_of(records(in_arm, 50 * noise(rng), origin="imported"))
    assert outcome(report_of(in_lab))[0] == outcome(imported)[0] == "within_budget"
    assert "no_times" in codes(imported)


def test_clients_that_chose_their_arms_need_a_round_trip(rng):
    rows = nearer_clients_offer_it(rng)
    assert {"matched", "observational"} <= codes(report_of(rows))
    blind = rows.drop("rtt_us")
    assert outcome(report_of(blind)) == ("undecided", "observational")
    assert outcome(report_of(blind, match="none"))[1] != "observational"


def test_a_smoothed_round_trip_is_warned_of(rng):
    rows = nearer_clients_offer_it(rng).with_columns(labels=pl.lit('{"rtt":"smoothed"}'))
    assert "smoothed_round_trips" in codes(report_of(rows))


@pytest.mark.parametrize(
    ("alone", "code"), [(0.02, "within_budget"), (0.2, "some_without_like"), (0.7, "no_like")]
)
def test_connections_without_their_like_withhold_a_pass_and_then_any_verdict(rng, alone, code):
    in_arm = rng.random(COUNT) < 0.5
    target = numbered("target", in_arm & (rng.random(COUNT) < alone))
    rows = records(in_arm, 50 * noise(rng), target=target)
    assert outcome(report_of(rows))[1] == code
    slower = rows.with_columns(pl.col("handshake_us") + pl.Series(20_000 * in_arm))
    assert (outcome(report_of(slower))[0] == "over_budget") == (alone < 0.5)


def test_failures_where_the_baseline_never_ran_are_not_matched_away(rng):
    in_arm = rng.random(COUNT) < 0.5
    is_new = in_arm & (rng.random(COUNT) < 0.04)
    ms = failing(50 * noise(rng), rng, 0.5 * is_new)
    report = report_of(records(in_arm, ms, target=numbered("target", is_new)))
    assert outcome(report) == ("undecided", "failures_without_like")


def test_matching_on_too_little_does_not_pass_with_a_footnote(rng):
    resumed = rng.random(COUNT) < 0.5
    in_arm = rng.random(COUNT) < np.where(resumed, 0.6, 0.1)
    ms = np.where(resumed, 30, 250) * noise(rng) + 10 * in_arm
    rows = records(in_arm, ms, resumed=resumed, os=numbered("os", rng.random(COUNT) < 0.5))
    assert outcome(report_of(rows, match="os")) == ("undecided", "confounded")
    assert outcome(report_of(rows, match="resumed"))[0] == "over_budget"


def test_a_rollout_that_moves_clients_over_for_good_is_matched_on_time(rng):
    client, moment = rng.integers(1000, size=40_000), rng.random(40_000)
    in_arm = rng.random(1000)[client] < 0.1 + 0.8 * moment
    ms = (80 - 40 * moment) * noise(rng, 1000)[client] * noise(rng, 40_000) + 12 * in_arm
    comparison = compared(report_of(records(in_arm, ms, second=moment * DAY_S, client=client)))
    assert (comparison.matched.fields, comparison.verdict.decision) == (("ts",), "over_budget")
    assert comparison.differences[0].value == pytest.approx(12, abs=1)


def users(rng, slow_share):
    client, in_arm = rng.integers(6000, size=60_000), rng.random(60_000) < 0.5
    is_slow = client < 6000 * slow_share
    ms = 50 * noise(rng, 60_000) + 40 * in_arm * is_slow
    country = named(["DE", "NG"], is_slow)
    return records(
        in_arm, ms, client=client, country=country, rtt_ms=np.full(60_000, 40), **OBSERVED
    )


def test_a_small_hotspot_is_named_and_a_larger_one_decides(rng):
    for share, budget, decision in (
        (0.006, None, "within_budget"),
        (0.02, None, "over_budget"),
        (0.02, "hotspots=3%", "within_budget"),
    ):
        report = report_of(users(rng, share), budget=budget)
        [hotspot] = compared(report).hotspots
        assert (hotspot.field, hotspot.value) == ("country", "NG")
        assert hotspot.share == pytest.approx(share, rel=0.2)
        assert outcome(report)[0] == decision
        assert re.search("In NG.*, B adds 40 ms", report.answer[0])


def test_a_network_of_three_clients_proves_little(rng):
    client = np.concatenate([rng.integers(3, 3000, size=30_000), rng.integers(3, size=600)])
    in_arm = np.where(client < 3, client > 0, client % 2)
    ms = 50 * noise(rng, len(client)) + 40 * (client == 1) + 40 * (client == 2)
    asn = np.where(client < 3, 1, 2 + client % 7)
    assert compared(report_of(records(in_arm, ms, client=client, asn=asn))).hotspots == ()


def test_one_slow_path_among_fifteen_hundred_decides(rng):
    probe, target = rng.integers(50, size=120_000), rng.integers(30, size=120_000)
    in_arm = rng.random(120_000) < 0.5
    ms = 20 * noise(rng, 120_000) + 50 * in_arm * (probe == 4) * (target == 9)
    report = report_of(records(in_arm, ms, target=numbered("target", target), **probes(probe)))
    assert [(h.field, h.value) for h in compared(report).hotspots] == [
        ("path", "probe-4 to target-9")
    ]
    assert outcome(report) == ("over_budget", "hotspots")


def test_a_cost_that_everyone_pays_has_no_hotspot(rng):
    client, in_arm = rng.integers(200, size=COUNT), rng.random(COUNT) < 0.5
    system = numbered("os", client % 4)
    report = report_of(records(in_arm, 30 * noise(rng) + 20 * in_arm, os=system, **probes(client)))
    assert (outcome(report), compared(report).hotspots) == (("over_budget", "too_slow"), ())


def test_paths_that_were_measured_at_different_times_keep_their_share_in_each_replicate(rng):
    place = np.arange(3 * COUNT)
    path, in_arm = place // COUNT, place % 2
    ms = np.array([2, 12, 240])[path] * noise(rng, 3 * COUNT, 0.01)
    median = report_of(records(in_arm, ms, second=place, **probes(path))).segments[0].arms[0]
    assert 11.9 < median.percentiles[0].bootstrap.low < median.percentiles[0].bootstrap.high < 12.1


@pytest.mark.parametrize("step", [0.1, 1, 10, 15.625])
def test_a_coarse_clock_widens_each_difference_by_its_step(rng, step):
    in_arm = rng.random(COUNT) < 0.5
    report = report_of(records(in_arm, np.round(40 * noise(rng, spread=0.3) / step) * step))
    assert report.method.resolution == pytest.approx(step)
    assert compared(report).differences[0].high >= step
    assert ("coarse_clock" in codes(report)) == (step >= 1)


def test_durations_that_are_all_zero_get_no_verdict():
    report = report_of(records(np.arange(COUNT) % 2, np.zeros(COUNT)))
    assert outcome(report) == ("undecided", "zero_durations")


def test_a_server_that_moves_the_baseline_up_to_the_hybrid_does_not_lack_it(rng):
    in_arm = np.arange(COUNT) % 2
    offered = named(["X25519", "X25519MLKEM768"], in_arm)
    report = report_of(
        records(in_arm, 50 * noise(rng), offered_group=offered, negotiated_group="0x11ec")
    )
    assert outcome(report) == ("undecided", "server_preferred_hybrid")
    assert "does not offer" not in report.answer[0]
    assert [arm.fallbacks for arm in report.segments[0].arms] == [COUNT // 2, 0]


def test_fallbacks_have_a_budget_and_do_not_excuse_a_slow_arm(rng):
    rows = ROLLOUTS["12. 40% of the arm fall back"].model(rng)
    assert outcome(report_of(rows, budget="fallbacks=50%"))[0] == "within_budget"
    slow = report_of(rows.with_columns(pl.col("handshake_us") + 20_000 * (pl.col("arm") == "B")))
    assert outcome(slow)[0] == "over_budget"
    assert "does not offer this group" in slow.answer[0]


def test_a_servers_failures_without_clients_are_no_outage(rng):
    in_arm = rng.random(COUNT) < 0.5
    ms = failing(50 * noise(rng), rng, np.where(in_arm, 0.05, 0.01))
    client = numbered("client", rng.integers(500, size=COUNT)).set(pl.Series(np.isinf(ms)), None)
    report = report_of(records(in_arm, ms, second=np.arange(COUNT), client=client, side="server"))
    assert (report.method.exclusions.outage, outcome(report)[0]) == (0, "over_budget")


def test_sequential_intervals_are_stretched_as_the_confidence_sequence_says(rng):
    rows = records(np.arange(COUNT) % 2, 50 * noise(rng))
    once, often = (compared(report_of(rows, sequential=n)) for n in (None, COUNT // 2))
    widths = [each.differences[0].high - each.differences[0].low for each in (once, often)]
    assert widths[1] / widths[0] == pytest.approx(3.04 / 1.96, rel=0.1)
    assert often.failure_difference.high > 1.4 * once.failure_difference.high


def test_looking_often_seldom_passes_an_arm_that_is_just_over():
    model, budget = models.just_over(4000, fleet=None), "p50=5ms,p95=none,failures=5pp"
    assert studies.repeated_looks(model, 8, looks=10, budget=budget, sequential=2000)["passes"] == 0


@pytest.mark.parametrize("added", np.linspace(4, 7, 7))
def test_every_verdict_follows_from_the_figures_beside_it(rng, added):
    probe, in_arm = rng.integers(12, size=COUNT), rng.random(COUNT) < 0.5
    ms = 30 * noise(rng, spread=0.2) + added * in_arm
    rows = records(in_arm, ms, second=np.arange(COUNT), **probes(probe))
    comparison = compared(report_of(rows, budget="p50=5ms,failures=5pp"))
    for part in (comparison, *comparison.paths):
        median, check = part.differences[0], part.verdict.checks[0]
        expected = "within_budget" if median.high <= 5 else "undecided"
        assert check.decision == ("over_budget" if median.low > 5 else expected)
        assert (check.low, check.high, check.allowed) == (median.low, median.high, 5)


def test_a_verdict_is_pinned_on_the_figure_that_broke_the_budget(rng):
    in_arm = rng.random(COUNT) < 0.5
    report = report_of(records(in_arm, 50 * noise(rng) + 1000 * in_arm * (rng.random(COUNT) < 0.1)))
    assert compared(report).verdict.reason.startswith("at p95 it adds 99")
    assert "996 ms to a slow one, where 5.4 ms is" in report.answer[0]


def test_old_clients_that_take_a_round_trip_more_do_not_flatter_the_hybrid(rng):
    client = rng.integers(2000, size=COUNT)
    in_arm, is_old = client % 2 == 0, client % 8 > 3
    is_old &= ~in_arm
    ms = 40 * (1 + is_old) * noise(rng) + 9 * in_arm
    fields = {"client": client, "tls_version": named(["1.3", "1.2"], is_old), **OBSERVED}
    comparison = compared(report_of(records(in_arm, ms, rtt_ms=np.full(COUNT, 40), **fields)))
    assert (comparison.matched.fields, comparison.verdict.code) == (("tls_version",), "too_slow")
    assert comparison.differences[0].value == pytest.approx(9, abs=0.3)


def test_a_probe_that_fails_more_is_found_among_sampled_successes(rng):
    probe, in_arm = rng.integers(60, size=600_000), rng.random(600_000) < 0.5
    ms = failing(50 * noise(rng, 600_000), rng, 0.002 + 0.1 * in_arm * (probe == 5))
    rate = np.where(np.isinf(ms), 1, 0.02)
    rows = records(in_arm, ms, sample_rate=rate, **probes(probe)).filter(rng.random(600_000) < rate)
    assert [each.value for each in compared(report_of(rows)).hotspots] == ["probe-5"]


@pytest.mark.parametrize(("far_share", "added_failures"), [(0.2, 0.012), (0.8, 0)])
def test_a_mix_that_failures_do_not_record_neither_hides_nor_makes_failures(
    rng, far_share, added_failures
):
    is_far = rng.random(60_000) < 0.5
    in_arm = rng.random(60_000) < np.where(is_far, far_share, 1 - far_share)
    rtt = np.where(is_far, 80.0, 20.0)
    chance = np.where(is_far, 0.025, 0.001) + added_failures * in_arm
    ms = failing(rtt * noise(rng, 60_000), rng, chance)
    assert outcome(report_of(records(in_arm, ms, rtt_ms=rtt))) == (
        "undecided",
        "failures_confounded",
    )
    slower = report_of(records(in_arm, ms + 20 * in_arm, rtt_ms=rtt))
    assert outcome(slower) == ("over_budget", "too_slow")
    assert "the failure rates cannot" in slower.answer[0]


def test_a_network_that_fails_every_time_is_named_though_matching_leaves_it_no_successes(rng):
    client = rng.integers(5000, size=30_000)
    asn = np.where(client < 100, 7, 100 + client % 10)
    in_arm = rng.random(30_000) < np.where(asn % 2, 0.5, 0.3)
    ms = np.where(in_arm & (asn == 7), np.inf, 50 * noise(rng, 30_000))
    comparison = compared(report_of(records(in_arm, ms, client=client, asn=asn)))
    assert comparison.matched.fields == ("asn",)
    assert [each.value for each in comparison.hotspots] == ["7"]


@pytest.mark.parametrize("rtts_ms", [(10, 150), (10, 40, 90, 150), tuple(range(10, 1010, 50))])
@pytest.mark.parametrize("dropped", [0, 1, 5])
def test_a_percentile_at_the_edge_of_a_path_is_not_taken_for_exact(rtts_ms, dropped):
    for seed in range(3):
        frame = models.equal_paths(rtts_ms, 1000)(np.random.default_rng(seed))
        report = report_of(frame[: len(frame) - dropped])
        assert all(studies.covers(each, 0) for each in compared(report).differences[:2])
        median = report.segments[0].arms[0].percentiles[0].bootstrap
        assert median.high >= rtts_ms[len(rtts_ms) // 2] > median.low
        assert compared(report).verdict.decision != "over_budget"


@pytest.mark.parametrize("each", [400, 401, 403])
def test_probes_that_all_stop_at_one_point_of_a_round_put_no_cost_into_the_median(rng, each):
    one = models.equal_paths((10, 150), 101)
    frame = pl.concat(one(rng)[:each] for _ in range(60))
    comparison = compared(report_of(frame.with_columns(**probes(np.arange(60).repeat(each)))))
    assert studies.covers(comparison.differences[0], 0)
    assert comparison.verdict.decision == "undecided"
    assert "--by target" in comparison.verdict.reason
    assert "would decide it" not in comparison.verdict.reason


def test_two_equal_paths_are_judged_and_advised_on_by_their_own_figures(rng):
    assert outcome(report_of(models.equal_paths((10, 150), 1000)(rng)))[0] == "within_budget"
    verdict = compared(report_of(models.equal_paths((10, 150), 600)(rng))).verdict
    assert verdict.code == "path_undecided"
    assert 765 <= int(verdict.reason.split("about ")[1].split()[0]) <= 810


def test_countries_that_take_turns_with_the_arm_are_matched_on_country_and_time(rng):
    country, second = rng.integers(2, size=COUNT), rng.random(COUNT) * DAY_S
    is_quiet = (second > DAY_S / 2) ^ (country == 1)
    in_arm = rng.random(COUNT) < np.where(is_quiet, 0.85, 0.15)
    ms = np.where(is_quiet, 30, 40) * noise(rng) + 7 * in_arm
    frame = records(in_arm, ms, second=second, country=named(["US", "JP"], country))
    comparison = compared(report_of(frame))
    assert set(comparison.matched.fields) == {"country", "ts"}
    assert comparison.differences[1].value == pytest.approx(7, abs=1)  # The median is in a gap.
    assert outcome(report_of(frame, match="country")) == ("undecided", "confounded")


@pytest.mark.parametrize("field", ["ts", "rtt_us"])
def test_connections_that_lack_a_matched_time_or_round_trip_have_no_like(rng, field):
    stage = rng.random(COUNT)
    in_arm, rtt = rng.random(COUNT) < 0.1 + 0.8 * stage, 100 - 60 * stage
    known = {"second": stage * DAY_S} if field == "ts" else {"rtt_ms": rtt}
    is_kept = pl.Series(rng.random(COUNT) < 0.6)

    def report(added):
        frame = records(in_arm, rtt * noise(rng, spread=0.02) + added * in_arm, **known)
        return report_of(frame.with_columns(pl.when(is_kept).then(field).alias(field)))

    assert compared(report(12)).differences[0].value == pytest.approx(12, abs=1)
    assert outcome(report(0)) == ("undecided", "some_without_like")


def test_probes_that_alternate_their_arms_by_the_hour_can_pass(rng):
    probe, second = rng.integers(60, size=100_000), rng.random(100_000) * DAY_S
    in_arm = (second + 7200 * rng.random(60)[probe]) // 3600 % 2 == 1
    ms = (20 + probe) * noise(rng, 100_000) + in_arm
    report = report_of(records(in_arm, ms, second=second, **probes(probe)))
    assert compared(report).verdict.decision == "within_budget"
