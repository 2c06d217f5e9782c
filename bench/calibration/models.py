"""Simulated experiments. Arm A is the baseline, and times are in milliseconds."""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.stats import lognorm

from bench.calibration.records import DAY_S, failing, named, numbered, probes, records

Model = Callable[[np.random.Generator], pl.DataFrame]


def _alternating(count: int) -> np.ndarray:
    return np.arange(2 * count) % 2


def independent(
    count: int, *, spread: float = 0.5, added_ms: float = 0, failures: tuple = (0, 0)
) -> Model:
    """Log-normal times with a median of 50 ms."""

    def model(rng):
        arm = _alternating(count)
        ms = 50 * rng.lognormal(0, spread, len(arm)) + added_ms * arm
        return records(arm, failing(ms, rng, np.array(failures)[arm]))

    return model


def clustered(clients: int, each: int, *, failures: tuple = (0, 0), paired: bool = True) -> Model:
    """Each client has its own typical time. Unpaired, it keeps to one arm."""

    def model(rng):
        arm = _alternating(clients * each // 2)
        client = np.arange(len(arm)) // each if paired else np.arange(len(arm)) % clients
        ms = 50 * rng.lognormal(0, 0.5, clients)[client] * rng.lognormal(0, 0.3, len(arm))
        proneness = rng.exponential(1, clients)[client]
        ms = failing(ms, rng, np.array(failures)[arm] * proneness)
        return records(arm, ms, client=client + rng.integers(10**9))

    return model


def drifting(count: int) -> Model:
    """One probe, on a path whose delay wanders with a memory of about 20 connections."""

    def model(rng):
        arm = _alternating(count)
        drift = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=len(arm) + 200))[200:]
        ms = 50 * np.exp(0.15 * drift) * rng.lognormal(0, 0.3, len(arm))
        return records(arm, ms, second=np.arange(len(arm)), client="probe")

    return model


@cache
def true_percentile(p: float, *, spreads: tuple) -> float:
    """Of the baseline, in any of the three models above: a product of log-normal factors."""
    return lognorm(np.linalg.norm(spreads), scale=50).ppf(p / 100)


def crossing(count: int) -> Model:
    """In A, 3.5% lose a second. B is 20 ms slower throughout, and 2.7% lose a second."""

    def model(rng):
        arm = _alternating(count)
        lost = rng.random(len(arm)) < np.array([0.035, 0.027])[arm]
        return records(arm, _BODY.rvs(len(arm), random_state=rng) + 20 * arm + 1000 * lost)

    return model


_BODY = lognorm(0.8, scale=60)


def true_crossover() -> float:
    def share(ms, added, lost):
        return (1 - lost) * _BODY.cdf(ms - added) + lost * _BODY.cdf(ms - added - 1000)

    ms = brentq(lambda ms: share(ms, 0, 0.035) - share(ms, 20, 0.027), 100, 900)
    return 100 * share(ms, 0, 0.035)


def unequal_counts(clients: int) -> Model:
    """Identical arms, with 3 connections of A and 10 of B from each client."""

    def model(rng):
        client = np.repeat(np.arange(clients), 13)
        ms = 50 * rng.lognormal(0, 0.5, clients)[client] * rng.lognormal(0, 0.3, len(client))
        return records(np.arange(len(client)) % 13 >= 3, ms, client=client)

    return model


def twelve_probes(count: int, *, slow: int | None) -> Model:
    """Their round trips run from 2 to 280 ms. On the `slow` one, B takes twice as long."""

    def model(rng):
        arm = _alternating(12 * count)
        probe = np.arange(len(arm)) // 2 % 12
        ms = (np.geomspace(2, 280, 12)[probe] + 1) * (1 + rng.exponential(0.05, len(arm)))
        ms[(probe == slow) & (arm == 1)] *= 2
        return records(arm, ms, second=np.arange(len(arm)), **probes(probe))

    return model


def equal_paths(rtts_ms: tuple[float, ...], count: int) -> Model:
    """Identical arms, each with `count` connections to every target. Some take far longer."""

    def model(rng):
        arm = _alternating(len(rtts_ms) * count)
        target = np.arange(len(arm)) // 2 % len(rtts_ms)
        ms = np.array(rtts_ms)[target] + rng.lognormal(0, 1, len(arm))
        fields = {"target": numbered("target", target), **probes(0 * target)}
        return records(arm, ms, second=np.arange(len(arm)), **fields)

    return model


def many_paths(probe_count: int, targets: int, count: int, *, added_ms: float = 0) -> Model:
    """Times of 20 ms. With `added_ms` at one target, and else with a loss in 4% of connections."""

    def model(rng):
        probe, target = rng.integers(probe_count, size=count), rng.integers(targets, size=count)
        in_arm, ms = rng.random(count) < 0.5, 20 * rng.lognormal(0, 0.2, count)
        ms += added_ms * in_arm * (target == 0) if added_ms else 1000 * (rng.random(count) < 0.04)
        second, named_targets = rng.random(count) * DAY_S, numbered("target", target)
        return records(in_arm, ms, second=second, target=named_targets, **probes(probe))

    return model


def population(clients: int, count: int, *, by_client: bool, share: float = 0.5) -> Model:
    """Identical arms, drawn at random, among clients of uneven size in 200 uneven networks."""

    def model(rng):
        activity, network_size = rng.lognormal(0, 1, clients), 1 / np.arange(1, 201)
        client = rng.choice(clients, count, p=activity / activity.sum())
        asn = rng.choice(200, clients, p=network_size / network_size.sum())
        rtt = 40 * rng.lognormal(0, 0.5, 200)[asn] * rng.lognormal(0, 0.4, clients)
        in_arm = (rng.random(clients)[client] if by_client else rng.random(count)) < share
        ms = rtt[client] * (1 + rng.exponential(0.2, count)) + 1000 * (rng.random(count) < 0.02)
        return records(
            in_arm,
            failing(ms, rng, 0.005 * rng.exponential(1, clients)[client]),
            second=(rng.random(clients)[client] + 0.1 * rng.random(count)) * DAY_S,
            rtt_ms=rtt[client],
            client=client + rng.integers(10**9),
            asn=64512 + asn[client],
            country=numbered("country", asn[client] % 20),
            os=named(["android", "ios", "windows"], rng.integers(3, size=clients)[client]),
            resumed=rng.random(count) < rng.random(clients)[client],
        )

    return model


def uneven(count: int, *, added_ms: float) -> Model:
    """The arm goes with the network and the round trip, and both go with speed."""

    def model(rng):
        client = rng.integers(count // 10, size=count)
        asn = rng.integers(30, size=count // 10)[client]
        rtt = (25 + asn) * rng.lognormal(0, 0.3, count // 10)[client]
        in_arm = rng.random(count) < 1 / (1 + np.exp(asn % 3 - 1) * rtt / 40)
        ms = rtt * (1 + rng.exponential(0.1, count)) + 5 * (asn % 3) + added_ms * in_arm
        return records(in_arm, ms, rtt_ms=rtt, client=client, asn=64512 + asn)

    return model


def one_slow_system(count: int, *, everyone_ms: float, android_ms: float) -> Model:
    """Two countries, some networks and the evening hold far more Android than the others do."""

    def model(rng):
        client, in_arm = rng.integers(3000, size=count), rng.random(count) < 0.5
        asn = rng.integers(30, size=3000)
        is_android = (rng.random(3000) < np.where(asn % 10 < 2, 0.7, 0.1))[client]
        ms = 60 * rng.lognormal(0, 0.2, 3000)[client] * rng.lognormal(0, 0.1, count)
        return records(
            in_arm,
            ms + in_arm * (everyone_ms + android_ms * is_android),
            second=rng.random(count) ** np.where(is_android, 0.4, 1) * DAY_S,
            client=client,
            asn=64512 + asn[client],
            country=numbered("country", asn[client] % 10),
            os=named(["ios", "windows", "android"], np.where(is_android, 2, client % 2)),
        )

    return model


def just_over(count: int, *, fleet: int | None) -> Model:
    """It adds 5.02 ms where 5 are allowed. Without a fixed `fleet`, clients keep arriving."""

    def model(rng):
        in_arm = rng.random(count) < 0.5
        client = rng.integers(fleet, size=count) if fleet else np.arange(count) // 4
        ms = 20 * rng.lognormal(0, 0.1, count)[client] * rng.lognormal(0, 0.2, count)
        return records(in_arm, ms + 5.02 * in_arm, second=np.arange(count), client=client)

    return model
