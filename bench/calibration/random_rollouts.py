"""Rollouts drawn at random, each with a truth that comes from a far larger draw of its own.

The generator chooses the fleet, what the arm's share depends on, a ramp, the clocks, the sampling,
the drift, and the true cost of up to two parts.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bench.calibration.records import DAY_S, labelled, named, numbered, probes, records
from bench.calibration.rollouts import compared
from bench.calibration.stored import report_of
from bench.calibration.studies import shares
from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_analysis.model.report import Report

_BUDGET = Budget.parse(DEFAULT_BUDGET)
_TRUTH_ROWS = 200_000
_PARTS = ("target", "os", "country", "hour", "transport", "app")


@dataclass(frozen=True)
class World:
    clients: int
    are_probes: bool
    by_client: bool
    rtt_ms: np.ndarray
    os: np.ndarray
    country: np.ndarray
    target_ms: np.ndarray
    spread: float
    drift: float
    failure_rate: float
    mixed_by: tuple[str, ...]
    tilt: float
    cost: float
    hot_parts: tuple[str, ...]
    hot_cost: float
    hot_failures: float
    step_ms: float
    coarse_share: float
    ramps: bool
    sample_rate: float
    rows: int


def draw_world(rng: np.random.Generator) -> World:
    clients = int(rng.choice([1, 4, 12, 49, 60, 200, 2000]))
    by_client = clients == 2000 and rng.random() < 0.5
    fields = ["os", "country", "rtt", "pair", "app"]
    fields += [] if by_client else ["target", "hour", "resumed", "transport"]
    fails = rng.random() < 0.3
    return World(
        clients=clients,
        are_probes=clients <= 200,
        by_client=by_client,
        rtt_ms=30 * rng.lognormal(0, 0.6, clients),
        os=rng.integers(4, size=clients),
        country=rng.integers(10, size=clients),
        target_ms=rng.uniform(0, 60, rng.choice([1, 3, 10])),
        spread=rng.uniform(0.02, 0.2),
        drift=rng.choice([0, 0, -0.4, 0.4]),
        failure_rate=rng.choice([0, 0.0005, 0.002]),
        mixed_by=tuple(rng.choice(fields, rng.choice([0, 1, 1, 2]), replace=False)),
        tilt=rng.uniform(0.5, 2) * rng.choice([-1, 1]),
        cost=rng.choice([0, 0.1, 0.3, 0.8, 1.3, 3, 6]),
        hot_parts=tuple(rng.choice(_PARTS, rng.choice(3, p=[0.65, 0.25, 0.1]), replace=False)),
        hot_cost=0 if fails else rng.choice([4, 10, 50]),
        hot_failures=rng.choice([0.1, 1]) if fails else 0,
        step_ms=rng.choice([0, 0, 0.1, 1]),
        coarse_share=rng.choice([1, 0.4]),
        ramps=not by_client and rng.random() < 0.15,
        sample_rate=rng.choice([1, 1, 0.1]),
        rows=int(rng.choice([5_000, 20_000, 60_000])),
    )


def _connections(world: World, rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """With each one's time in the baseline and in the arm, and its chance of being in the arm."""
    client, moment = rng.integers(world.clients, size=count), rng.random(count)
    own = {
        "client": client,
        "moment": moment,
        "target": rng.integers(len(world.target_ms), size=count),
        "os": world.os[client],
        "country": world.country[client],
        "hour": (24 * moment).astype(int),
        "resumed": rng.random(count) < 0.4,
        "transport": (rng.random(count) < 0.9).astype(int),
        "app": client % 3 if world.by_client else rng.integers(3, size=count),
    }
    own["rtt"] = (world.rtt_ms[client] + world.target_ms[own["target"]]) * (
        1 + world.drift * moment
    )
    pair = (own["os"] + own["country"]) % 2
    usual = own["rtt"] + np.where(own["resumed"], 1, 8) + 3 * own["os"]
    usual += 6 * pair + 4 * own["app"] + 5 * own["transport"]
    is_hot = np.any([own[name] == 0 for name in world.hot_parts], axis=0)
    own["baseline"] = usual * rng.lognormal(0, world.spread, count)
    own["arm"] = own["baseline"] + (world.cost + world.hot_cost * is_hot) * np.maximum(
        5, usual / 10
    )
    luck = rng.random(count)
    own["baseline"][luck < world.failure_rate] = np.inf
    own["arm"][luck < world.failure_rate + world.hot_failures * is_hot] = np.inf
    leanings = {
        "os": own["os"] / 1.5 - 1,
        "country": own["country"] / 4.5 - 1,
        "rtt": np.log(world.rtt_ms[client] / 30),
        "target": np.tanh(world.target_ms[own["target"]] / 30 - 1),
        "hour": 2 * moment - 1,
        "resumed": 2 * own["resumed"] - 1,
        "pair": 2 * pair - 1,
        "app": own["app"] - 1,
        "transport": 2 * own["transport"] - 1,
    }
    odds = np.exp(world.tilt * sum((leanings[name] for name in world.mixed_by), np.zeros(count)))
    chance = odds / (1 + odds)
    return own | {"chance": np.clip(2 * moment + chance - 1, 0, 1) if world.ramps else chance}


def simulate(world: World, rng: np.random.Generator) -> pl.DataFrame:
    own = _connections(world, rng, int(world.rows / world.sample_rate))
    count = len(own["client"])
    luck = rng.random(world.clients)[own["client"]] if world.by_client else rng.random(count)
    in_arm = luck < own["chance"]
    ms = np.where(in_arm, own["arm"], own["baseline"])
    rate = np.where(np.isinf(ms), 1, world.sample_rate)
    kept = rng.random(count) < rate
    own, in_arm, ms = {name: each[kept] for name, each in own.items()}, in_arm[kept], ms[kept]
    if world.step_ms:
        is_coarse = rng.random(len(ms)) < world.coarse_share
        ms = np.where(is_coarse, np.round(ms / world.step_ms) * world.step_ms, ms)
    return records(
        in_arm,
        ms,
        second=own["moment"] * DAY_S,
        rtt_ms=own["rtt"],
        target=numbered("target", own["target"]),
        os=named(["android", "ios", "linux", "windows"], own["os"]),
        country=numbered("country", own["country"]),
        resumed=pl.Series(own["resumed"]).set(pl.Series(np.isinf(ms)), None),
        transport=named(["quic", "tcp"], own["transport"]),
        labels=labelled("app", ["7", "8", "9"], own["app"]),
        sample_rate=rate[kept],
        **(probes(own["client"]) if world.are_probes else {"client": own["client"]}),
    )


def _spent(own: dict[str, np.ndarray], where) -> float:
    """How many times the budget the arm truly costs, among connections that could be in either."""
    weight = (own["chance"] * (1 - own["chance"]))[where]
    theirs, ours = own["baseline"][where], own["arm"][where]
    more = np.average(np.isinf(ours), weights=weight) - np.average(np.isinf(theirs), weights=weight)
    spent = [more / _BUDGET.failure_rate]
    ps = [limit.p for limit in _BUDGET.time]
    times = (
        np.percentile(each, ps, weights=weight, method="inverted_cdf") for each in (theirs, ours)
    )
    for limit, base, arm in zip(_BUDGET.time, *times, strict=True):
        spent.append((arm - base) / max(limit.share * base, limit.milliseconds))
    return max(spent)


def truth(world: World, rng: np.random.Generator) -> tuple[float, float, float]:
    """In budgets: the whole, and its worst part. Also the share that overlaps the other arm."""
    own = _connections(world, rng, _TRUTH_ROWS)
    whole = _spent(own, slice(None))
    in_both = (own["chance"] > 0) & (own["chance"] < 1)
    parts = [own[name] == 0 for name in _PARTS]
    if world.clients < 50:
        parts += [own["client"] == each for each in np.argsort(world.rtt_ms)[[0, -1]]]
    overlap = float(np.mean(np.abs(own["chance"] - 0.5) < 0.45))
    spent = [_spent(own, each) for each in parts if (each & in_both).any()]
    return whole, max([whole, *spent]), overlap


def one_run(run: int) -> tuple[World, tuple[float, float, float], Report]:
    rng = np.random.default_rng([9, run])
    world = draw_world(rng)
    return world, truth(world, rng), report_of(simulate(world, rng))


def study(runs: int) -> dict[str, float]:
    """A pass is wrong if the whole is over, or a part is at twice the budget.

    A clear rollout has arms that overlap, every part under half the budget or the whole over
    twice, and noise under a quarter of it in every interval that the verdict needs.
    """

    def events():
        for run in range(runs):
            world, (whole, worst, overlap), report = one_run(run)
            decision = compared(report).verdict.decision
            yield "wrong within_budget", decision == "within_budget" and (whole > 1 or worst > 2)
            yield "wrong over_budget", decision == "over_budget" and worst < 1
            yield "decided", decision != "undecided"
            is_clear = overlap > 0.95 and (worst < 0.5 or whole > 2) and _is_quiet(world)
            yield "clear", is_clear
            if is_clear:
                yield "decided, of the clear ones", decision != "undecided"

    return shares(events())


def _is_quiet(world: World) -> bool:
    """From the world alone: a standard error under a quarter of the budget, on each path that
    holds over 2% of the connections, and else in the whole.
    """
    paths = world.clients * len(world.target_ms)
    rows = world.rows / (paths if paths < 50 else 1) / 2
    if world.by_client:
        rows = min(rows, world.clients / 2)
    # A p95 of n normal values has a standard error of 2.1 / √n spreads, and there are two arms.
    spread = np.hypot(world.spread, 0.1 if paths < 50 else 0.5)
    on_time = 2.1 * spread * np.sqrt(2 / rows) / 0.1
    on_failures = np.sqrt(2 * max(world.failure_rate, 1 / rows) / rows) / _BUDGET.failure_rate
    return max(on_time, on_failures, world.step_ms / 5) < 0.25
