"""Simulated timings as records."""

import json

import numpy as np
import polars as pl

START_S = 1_800_000_000 - 1_800_000_000 % 86400
DAY_S = 86400
OBSERVED = {"side": "server", "labels": '{"assigned":"false"}'}
"""Fields of a server's log of clients that chose their own groups."""


def records(in_arm, ms, *, second=None, rtt_ms=None, **fields) -> pl.DataFrame:
    """Arm B where `in_arm`, and else A. An infinite time is a timeout."""
    failed = np.isinf(ms)
    columns = {
        "arm": named("AB", in_arm),
        "outcome": named(["ok", "timeout"], failed),
        "handshake_us": np.where(failed, np.nan, 1000 * np.asarray(ms)),
        "origin": "simulated",
    }
    if second is not None:
        microseconds = ((START_S + np.asarray(second)) * 1e6).astype(np.int64)
        columns["ts"] = pl.Series(microseconds).cast(pl.Datetime("us", "UTC"))
    if rtt_ms is not None:
        columns["rtt_us"] = np.where(failed, np.nan, 1000 * rtt_ms)
    return pl.DataFrame(columns | fields, nan_to_null=True)


def named(names, places) -> pl.Series:
    return pl.Series(list(names)).gather(np.asarray(places, dtype=np.int64))


def numbered(prefix: str, places) -> pl.Series:
    return named([f"{prefix}-{at}" for at in range(int(np.max(places)) + 1)], places)


def labelled(name: str, values, places) -> pl.Series:
    return named([json.dumps({name: each}) for each in values], places)


def probes(places) -> dict[str, pl.Series]:
    """A probe is its own client."""
    return dict.fromkeys(("client", "vantage"), numbered("probe", places))


def failing(ms, rng: np.random.Generator, chance):
    return np.where(rng.random(len(ms)) < chance, np.inf, ms)
