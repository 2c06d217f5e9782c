"""What a reader must know before acting on a report's numbers."""

from collections.abc import Iterator, Sequence

from pqmeter_analysis.decisions.hello_size import hello_size
from pqmeter_analysis.model.note import Note, note
from pqmeter_analysis.model.report import Comparison, Method, Segment
from pqmeter_analysis.model.terms import ROUND_TRIP
from pqmeter_analysis.planning.baseline import choose_baseline
from pqmeter_analysis.statistics.bootstrap import unseen_share
from pqmeter_analysis.summaries.chains import Growth
from pqmeter_analysis.summaries.contents import WHOLE
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.summaries import Summaries

EXTRA_ROUND_TRIP = 0.7

_LARGEST_CLIENT = 0.2
_COARSE = 0.1  # Of what the budget allows.
_THIN = 0.01


def cautions(summaries: Summaries, method: Method, segments: Sequence[Segment]) -> Iterator[Note]:
    contents, whole = summaries.contents, segments[0]
    baseline = contents.arms[summaries.plan.baseline].name
    yield from (note(each) for each in ("simulated", "emulated", "relay") if each in method.origins)
    if method.sample:
        yield note("sample", **dict(method.sample))
    if method.sequential:
        yield note("sequential", connections=method.sequential)
    if summaries.client_share < 1 and any(each.per_client for each in whole.comparisons):
        yield note("client_sample", share=summaries.client_share)
    if choose_baseline(contents, summaries.options.baseline)[1]:
        yield note("baseline_guessed", baseline=baseline)
    if method.observational:
        yield note("observational")
    yield from _set_aside(summaries, method)
    yield from _reach(summaries, whole)
    yield from _other_groups(summaries)
    if whole.comparisons and "imported" in method.origins and not summaries.plan.timed:
        yield note("no_times")
    allowed = [c.allowed for each in whole.comparisons for c in each.verdict.checks if c.p]
    if method.resolution and any(method.resolution > _COARSE * (each or 0) > 0 for each in allowed):
        yield note("coarse_clock", step=method.resolution)
    for comparison in whole.comparisons:
        yield from _compared(summaries, comparison)
        yield from hello_size(summaries, whole, comparison)
    lacking = [each.segment for each in segments if all(a.arm != baseline for a in each.arms)]
    if lacking:
        yield note("no_baseline", segments=lacking)


def _set_aside(summaries: Summaries, method: Method) -> Iterator[Note]:
    contents, excluded = summaries.contents, method.exclusions
    if excluded.local:
        yield note("local_faults", rows=excluded.local)
    if excluded.missing_metric:
        yield note("missing_metric", rows=excluded.missing_metric, metric=summaries.options.metric)
    if excluded.outweighing:
        yield note("outweighing", rows=excluded.outweighing)
    if excluded.stray_arms:
        yield note("stray_arms", rows=excluded.stray_arms, arms=contents.stray_arms)
    if excluded.outage:
        outcomes = sum(contents.set_aside["outage"].values(), Counts()).failures_by_outcome()
        yield note("outage", rows=excluded.outage, outcomes=outcomes)
    if excluded.filtered_failures:
        hidden = contents.set_aside["filtered_failures"]
        arms = {contents.arms[arm].name: hidden[arm].count() for arm in sorted(hidden)}
        yield note("filtered_failures", rows=excluded.filtered_failures, arms=arms)
    elif contents.side == "server":
        yield note("server_side")
    elif not method.failures_observed:
        yield note("successes_only")
    if not all(map(contents.is_assigned, range(len(contents.arms)))):
        yield note("unknown_arm")


def _reach(summaries: Summaries, whole: Segment) -> Iterator[Note]:
    """Whom the intervals speak for."""
    plans = {c.arm: c for c in summaries.plan.comparisons if c.segment == WHOLE and c.design}
    if whole.resampling == "connections" and whole.units:
        yield note("independent_connections")
    if plans and whole.resampling != "clients":
        yield note("few_paths", paths=max(each.path_count for each in plans.values()))
    for arm, plan in plans.items():
        if plan.lists_paths and len(plan.paths) < plan.path_count:
            name = summaries.contents.arms[arm].name
            yield note("paths_left_out", arm=name, paths=plan.path_count - len(plan.paths))
    passed = [c.arm for c in whole.comparisons if c.verdict.failures == "within_budget"]
    fewest = min((arm.clients for arm in whole.arms if arm.arm in passed), default=0)
    unseen = unseen_share(fewest) if fewest and whole.resampling == "clients" else 0
    if unseen > summaries.options.limits.failure_rate:
        yield note("unseen_clients", clients=fewest, share=unseen)
    clients, share = summaries.clients.get(WHOLE), summaries.plan.largest_client_share
    if clients and clients.total > 1 and share > max(_LARGEST_CLIENT, 1.5 / clients.total):
        yield note("dominant_client", share=share)


def _other_groups(summaries: Summaries) -> Iterator[Note]:
    for arm, counts in sorted(summaries.contents.counts.get(WHOLE, {}).items()):
        name = summaries.contents.arms[arm].name
        for code, endings in (
            ("fallbacks", ("classical", "other")),
            ("server_preferred_hybrid", ("post_quantum",)),
        ):
            if rows := sum(counts.count(ending=each) for each in endings):
                share = sum(counts.share(ending=each) or 0 for each in endings)
                yield note(code, arm=name, rows=rows, share=share)


def _compared(summaries: Summaries, comparison: Comparison) -> Iterator[Note]:
    plan, arms = summaries.plan, summaries.contents.arms
    arm = [each.name for each in arms].index(comparison.arm)
    both = {"arm": comparison.arm, "baseline": comparison.baseline}
    if matched := comparison.matched:
        yield note("matched", **both, fields=matched.fields, share=matched.share)
        if plan.smoothed_round_trips and ROUND_TRIP in matched.fields:
            yield note("smoothed_round_trips")
    if (own := plan.find(WHOLE, arm)) and own.design:
        yield from (note("confounded", **both, field=each) for each in own.imbalance.unadjusted)
        if "vantage" in own.design.treatment:
            yield note("one_arm_a_server", **both)
    if (chain := Growth.of(summaries, comparison.arm).chain) and not plan.draws_chain_sizes:
        yield note("chain_differs", **both, chain=chain[0], size=round(chain[1]))
    if ("quic" in arms[arm].transports) != ("quic" in arms[plan.baseline].transports):
        quic = comparison.arm if "quic" in arms[arm].transports else comparison.baseline
        if summaries.options.metric == "handshake":
            yield note("quic_includes_connecting", arm=quic)
    if comparison.verdict.decision == "within_budget" and comparison.search.thin_share > _THIN:
        yield note("thin_paths", **both, share=comparison.search.thin_share)
    if (comparison.extra_round_trips or 0) >= EXTRA_ROUND_TRIP and not plan.draws_chain_sizes:
        yield note("extra_round_trip", **both, trips=comparison.extra_round_trips)
