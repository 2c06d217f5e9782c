"""Ways in which the arms differ, other than the one that the experiment is about."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import chdtrc

from pqmeter_analysis.census import Census
from pqmeter_analysis.segments import compared_arms
from pqmeter_analysis.summaries import ALL_ARMS, Summaries
from pqmeter_analysis.wording.figures import percent

_MIXES = ("resumed", "os", "vantage", "ip_version")
_MIX_DISTANCE = 0.05
_MIX_CHANCE = 0.001
_MIN_OVERLAP = 0.5
_LARGEST_CLIENT = 0.2


def confounding(summaries: Summaries) -> Iterator[str]:
    whole, baseline = summaries.segments[0], summaries.baseline
    names = [arm.name for arm in summaries.survey.arms]
    for arm in compared_arms(summaries, whole.samples):
        both = f"{names[arm]} and {names[baseline]}"
        for field in _MIXES:
            distance = _mix_distance(whole.census, field, arm, baseline)
            if distance > 1 - _MIX_DISTANCE:
                yield (
                    f"{both} share hardly any value of {field}, so the comparison is confounded: "
                    "a difference between those looks like an effect."
                )
            elif distance > _MIX_DISTANCE:
                what = "resumption rate" if field == "resumed" else f"mix of {field}"
                yield (
                    f"{both} differ in their {what}, so the pooled comparison is confounded. "
                    f"Compare like with like: --by {field}."
                )
        spans = [
            (whole.medians.get(each, {}).get("early"), whole.medians.get(each, {}).get("late"))
            for each in (arm, baseline)
        ]
        starts, ends = zip(*spans, strict=True)
        if (
            None not in starts
            and min(whole.census.where(arm=each).rows for each in (arm, baseline)) >= 20
            and min(ends) - max(starts) < _MIN_OVERLAP * (max(ends) - min(starts))
        ):
            yield f"{both} cover different time spans, so drift may look like an effect."
    clients = whole.clients.get(ALL_ARMS, 0)
    if (
        clients > 1
        and whole.largest_client > max(_LARGEST_CLIENT, 1.5 / clients) * whole.census.rows
    ):
        share = percent(whole.largest_client / whole.census.rows)
        yield f"One client holds {share} of the connections, and dominates the pooled figures."


def _mix_distance(census: Census, field: str, arm: int, baseline: int) -> float:
    """How far apart the mixes are, in total variation, or 0 where chance could explain it."""
    cells = census.cells.drop_nulls(field).group_by(field)
    table = cells.agg(
        pl.col(measure).filter(pl.col("arm") == each).sum().cast(pl.Float64).alias(f"{measure}{at}")
        for measure in ("rows", "weight")
        for at, each in enumerate((arm, baseline))
    ).filter(pl.col("rows0") + pl.col("rows1") > 0)
    rows, weights = table["rows0", "rows1"].to_numpy(), table["weight0", "weight1"].to_numpy()
    if len(rows) < 2 or not rows.sum(axis=0).all():
        return 0
    shares = weights / weights.sum(axis=0)
    counts = shares * rows.sum(axis=0)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chance = chdtrc(len(rows) - 1, ((counts - expected) ** 2 / expected).sum())
    return float(np.abs(shares[:, 0] - shares[:, 1]).sum() / 2) if chance < _MIX_CHANCE else 0
