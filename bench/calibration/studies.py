"""What is counted in the simulated runs. Each study returns shares of runs, by name."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from bench.calibration import models
from bench.calibration.rollouts import Rollout, compared
from bench.calibration.stored import report_of
from pqmeter_analysis.model.report import Report

# Each has identical arms. Beside it are the spreads of its log-normal factors.
COVERAGE = {
    "independent": (models.independent(3000), (0.5,)),
    "500 clients that use both arms": (models.clustered(500, 12), (0.5, 0.3)),
    "1,000 clients that use one arm": (models.clustered(1000, 6, paired=False), (0.5, 0.3)),
    "60 clients that use both arms": (models.clustered(60, 100), (0.5, 0.3)),
    "one drifting path": (models.drifting(3000), (0.15, 0.3)),
}


def reports(model, runs: int, *, seed: int, **options) -> Iterator[Report]:
    for run in range(runs):
        yield report_of(model(np.random.default_rng([seed, run])), **options, seed=run % 4)


def covers(interval, truth) -> bool:
    low = -np.inf if interval.low is None else interval.low
    return low <= truth <= (np.inf if interval.high is None else interval.high)


def shares(events: Iterable[tuple[str, float]]) -> dict[str, float]:
    found = defaultdict(list)
    for name, happened in events:
        found[name].append(happened)
    return {name: float(np.mean(values)) for name, values in found.items()}


def coverage(name: str, runs: int) -> dict[str, float]:
    model, spreads = COVERAGE[name]

    def events():
        for report in reports(model, runs, seed=1):
            for each in report.segments[0].arms[0].percentiles:
                truth = models.true_percentile(each.p, spreads=spreads)
                yield f"p{each.p:g}", covers(each.bootstrap, truth)
                if each.p == 50:
                    yield "Maritz-Jarrett p50", covers(each.maritz_jarrett, truth)
            comparison = compared(report)
            for each in comparison.differences:
                yield f"difference p{each.p:g}", covers(each, 0)
            if comparison.per_client and comparison.per_client.clients > 1:
                yield "per-client p50", covers(comparison.per_client.percentiles[0], 0)
            yield "crossover", bool(comparison.crossovers)
            yield "over_budget", comparison.verdict.decision == "over_budget"
            yield "matched", bool(comparison.matched)

    return shares(events())


def failure_coverage(model, truth: float, runs: int) -> dict[str, float]:
    found = map(compared, reports(model, runs, seed=2))
    return shares(("covered", covers(each.failure_difference, truth)) for each in found)


def decisions(model, runs: int, *, part: str = "decision") -> dict[str, float]:
    """How often each verdict is given, and how often something is found or matched."""

    def events():
        for comparison in map(compared, reports(model, runs, seed=3)):
            yield "crossover", bool(comparison.crossovers)
            yield "hotspot", bool(comparison.hotspots)
            yield "matched", bool(comparison.matched)
            for decision in ("within_budget", "over_budget"):
                yield decision, getattr(comparison.verdict, part) == decision

    return shares(events())


def crossover_power(runs: int) -> dict[str, float]:
    truth = models.true_crossover()

    def events():
        for comparison in map(compared, reports(models.crossing(50_000), runs, seed=4)):
            found = [each for each in comparison.crossovers if each.faster_above == "B"]
            yield "found", bool(found)
            yield "found, with the truth inside", any(c.low <= truth <= c.high for c in found)

    return shares(events())


def per_client_bias(runs: int) -> dict[str, float]:
    def events():
        for comparison in map(compared, reports(models.unequal_counts(300), runs, seed=5)):
            clients = comparison.per_client
            yield "share not slower", clients.share_not_slower
            yield "median difference, ms", clients.percentiles[0].value
            yield "interval holds zero", covers(clients.percentiles[0], 0)

    return shares(events())


def named(model, value: str, runs: int) -> dict[str, float]:
    def is_named(comparison):
        first = [each.value for each in comparison.hotspots[:1]]
        return comparison.verdict.decision == "over_budget" and first == [value]

    found = map(compared, reports(model, runs, seed=6))
    return shares(("over budget, and named first", is_named(each)) for each in found)


def rollout(case: Rollout, runs: int) -> dict[str, float]:
    def events():
        for report in reports(case.model, runs, seed=7, **case.options):
            yield "right", case.is_right(report)
            yield "at most 80 words", len(report.answer[0].split()) <= 80
            for each in compared(report).differences if case.added_ms else ():
                if each.p in (50, 95):
                    yield f"interval holds the truth, p{each.p:g}", covers(each, case.added_ms)

    return shares(events())


def difference_coverage(model, truth: float, runs: int) -> dict[str, float]:
    found = map(compared, reports(model, runs, seed=10, percentiles="25,50,75,95"))
    return shares(("covered", covers(each, truth)) for own in found for each in own.differences)


def innocents(model, guilty: set[str], runs: int) -> dict[str, float]:
    def events():
        for comparison in map(compared, reports(model, runs, seed=11)):
            names = {each.value for each in comparison.hotspots}
            yield "an innocent value named", bool(names - guilty)
            if guilty:
                yield "the guilty one named", guilty <= names

    return shares(events())


def needs(runs: int, **options) -> dict[str, float]:
    """Follows the advice of undecided reports, on arms that lie 1 to 5 ms from their 5 ms budget.

    What was enough is the first count that decided it, in steps of a half more.
    """
    decided, ratios = [], []
    for run in itertools.count():
        rng = np.random.default_rng([12, run])
        added = 5 + rng.choice([-1, 1]) * rng.uniform(1, 5)
        records = models.independent(100_000, spread=rng.uniform(0.3, 0.8), added_ms=added)(rng)

        def verdict(each_arm, records=records):
            return compared(report_of(records[: 2 * each_arm], percentiles=50, **options)).verdict

        start = int(rng.choice([800, 1500, 3000]))
        if (first := verdict(start)).decision != "undecided":
            continue
        total = start + (first.needs.connections if first.needs else 0)
        decided.append(verdict(total).decision != "undecided")
        counts = (int(start * 1.5**step) for step in range(1, 9))
        enough = next((n for n in counts if n > total or verdict(n).decision != "undecided"), total)
        ratios.append(total / enough)
        if len(decided) == runs:
            break
    return {"decided": np.mean(decided), "median of asked / enough, times": np.median(ratios)}


def repeated_looks(model, runs: int, *, looks: int = 50, **options) -> dict[str, float]:
    """How often someone who stops at the first `within_budget` gets one."""

    def passes(records):
        sizes = (len(records) * (look + 1) // looks for look in range(looks))
        return any(report_of(records[:n], percentiles=50, **options).within_budget for n in sizes)

    return shares(("passes", passes(model(np.random.default_rng([8, run])))) for run in range(runs))
