"""Simulated records that give every chart something to show."""

from dataclasses import replace

import numpy as np
import polars as pl

from pqmeter_ingest.generated import complete_records, time_ordered_ids
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from pqmeter_reports.publish.refresh import DIMENSIONS

MARKUP = "<script>alert(1)</script>"
_BODIES = [0, 50_000, 100_000, 200_000]


def with_downloads(records):
    """Adds a download at 20 Mbit/s to each success, and the code path of each hybrid."""
    ok = pl.col("outcome") == "ok"
    body = pl.lit(pl.Series(_BODIES)).gather(pl.int_range(pl.len()) % len(_BODIES))
    path = pl.when(pl.col("os") == "android").then(pl.lit("neon")).otherwise(pl.lit("avx2"))
    return records.with_columns(
        body_bytes=pl.when(ok).then(body),
        ttlb_us=pl.col("connect_us") + pl.col("handshake_us") + pl.col("rtt_us") + body * 0.4,
        kem_path=pl.when(pl.col("arm") != CLASSICAL.name).then(path),
        arch=pl.when(pl.col("os") == "android").then(pl.lit("aarch64")).otherwise(pl.lit("x86_64")),
    ).cast(dict(records.schema))


def small_fleet(experiment, *, connections=3000, arm=LARGE_AND_FAST.name, **options):
    """Two arms, and two values of each dimension, since each segment costs time."""
    arms = (CLASSICAL, replace(LARGE_AND_FAST, name=arm))
    fleet = Fleet(experiment=experiment, connections=connections, clients=300, arms=arms, **options)
    records = pl.concat(fleet.batches())

    def halved(field, kept, other):
        chosen = pl.when(pl.col(field).is_in(kept)).then(pl.lit(kept[0])).otherwise(pl.lit(other))
        return chosen.alias(field)

    return records.with_columns(
        halved("os", ["android"], "linux"),
        halved("country", ["US", "IN", "BR", "DE"], "JP"),
        halved("vantage", ["simulated-east", "simulated-west"], "simulated-north"),
    )


def only(records, *kept):
    """Empties every dimension but those named, so that no report is made by it."""
    dropped = [name for name in DIMENSIONS if name not in kept]
    return records.with_columns(pl.lit(None, records.schema[name]).alias(name) for name in dropped)


def rollout(experiment, model, **fields):
    """The records of a model in `bench.calibration.rollouts`, whose right answer is known."""
    rng = np.random.default_rng(0)
    records = model(rng)
    named = records.with_columns(
        pl.col("arm").replace({"A": CLASSICAL.name, "B": LARGE_AND_FAST.name}),
        id=time_ordered_ids(records["ts"].dt.epoch("us").to_numpy(), rng),
        experiment=pl.lit(experiment),
        baseline=pl.lit(CLASSICAL.name),
        **{name: pl.lit(value) for name, value in fields.items()},
    )
    return only(complete_records(named), "resumed")
