"""Outages: unbroken spells of failures at one place, too long to be chance, in every arm.

They say nothing about any arm, and one hour of them in a day would leave p95 unbounded. A place
is a path within one run, since runs may differ in their arms.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

MIN_FAILURES = 3

_BY_CHANCE = 0.001


@dataclass(frozen=True)
class Outage:
    place: int
    first_us: int
    last_us: int


def suspect_places(failures: pl.DataFrame) -> list[int]:
    """Where at least two arms failed often enough. `failures` is as for `find_outages`."""
    arms = failures.filter("assigned").group_by("place", "arm").len()
    often = arms.filter(pl.col("len") >= MIN_FAILURES).group_by("place").len()
    return sorted(often.filter(pl.col("len") > 1)["place"])


def find_outages(
    failures: pl.DataFrame, successes: Iterable[pl.DataFrame], *, sampled_failure_share: float
) -> list[Outage]:
    """Both frames have `place`, `time_us`, `arm` and `assigned`, for the suspect places.

    Where only a sample of the successes was kept, failures follow each other all the time, and a
    thin path may show no success at all. `sampled_failure_share` is then the share of failures
    among all the records that were kept, and otherwise 0.
    """
    moments = failures.select("place", "time_us").unique().sort("time_us")
    found = [_meeting(page, moments) for page in successes]
    ends = pl.concat([each for each, _ in found]).group_by("place", "time_us").agg(pl.max("tied"))
    used = pl.concat([_used(failures), *(each for _, each in found)])
    places = used.group_by("place").agg(
        kept=pl.sum("len"), arms=pl.col("arm").filter("assigned").n_unique()
    )
    # A failure that a success follows ends its spell. Where times are coarse, a failure that
    # shares its time with a success is in no spell.
    spells = (
        moments.join(ends, on=["place", "time_us"], how="left")
        .sort("place", "time_us")
        .with_columns(spell=pl.col("tied").is_not_null().cum_sum(reverse=True))
        .filter(pl.col("tied").ne_missing(True))
        .join(failures, on=["place", "time_us"])
        .group_by("place", "spell", "arm", "assigned")
        .agg(pl.len(), first=pl.min("time_us"), last=pl.max("time_us"))
        .group_by("place", "spell")
        .agg(
            pl.min("first"),
            pl.max("last"),
            length=pl.sum("len"),
            struck=(pl.col("assigned") & (pl.col("len") >= MIN_FAILURES)).sum(),
        )
        .join(places, on="place")
        .join(failures.group_by("place").agg(failed=pl.len()), on="place")
    )
    length, others = pl.col("length"), pl.col("kept") - pl.col("length")
    usual = pl.max_horizontal((pl.col("failed") - length) / (others + 1), sampled_failure_share)
    expected = max(places["kept"].sum(), 1) * usual.pow(length)
    outages = spells.filter(pl.col("struck") == pl.col("arms"), expected < _BY_CHANCE)
    return [Outage(*row) for row in outages.select("place", "first", "last").sort(pl.all()).rows()]


def _meeting(successes: pl.DataFrame, moments: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The moments of failure that one of the successes follows, and the arms that they used."""
    before = successes.sort("time_us").join_asof(
        moments.with_columns(failure_us="time_us"), on="time_us", by="place", check_sortedness=False
    )
    ends = before.drop_nulls("failure_us").group_by("place", "failure_us")
    tied = (pl.col("time_us") == pl.col("failure_us")).any()
    return ends.agg(tied=tied).rename({"failure_us": "time_us"}), _used(successes)


def _used(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("place", "arm", "assigned").agg(pl.len().cast(pl.Int64))
