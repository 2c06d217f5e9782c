"""Tells whether two series of timings are too alike to have been measured apart.

Whole milliseconds agree by chance all the time, and microseconds hardly ever. So each test asks
how likely the agreement is between unrelated files with values as coarse as these.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Codes = NDArray[np.uint64]

# The timings of one path may crowd into a thirtieth of their median, but hardly into less.
_CROWDING = 30
# Any odd number mixes the codes of neighbouring rows. This one is 2^64 over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Series:
    codes: Codes
    chance: float
    """That two unrelated rows have the same code."""


def _share_of_equal_pairs(values: pl.Series) -> tuple[float, float]:
    """As counted, and as if there were one equal pair more."""
    counts = values.unique_counts().cast(pl.Float64)
    equal, pairs = float((counts * (counts - 1)).sum()), len(values) * (len(values) - 1)
    return equal / max(pairs, 1), (equal + 1) / (pairs + 1)


def _series(rows: pl.DataFrame, column: str, *, with_times: bool) -> _Series:
    ns = rows[column].to_numpy()
    digits = ns.copy()  # without their last zeros, so that a corrected unit changes nothing
    while (is_round := (digits % 10 == 0) & (digits > 0)).any():
        digits[is_round] //= 10
    parts = rows.select("arm_code", *(["time_us"] if with_times else []), digits=digits)
    codes = parts.hash_rows()
    counted, at_most = _share_of_equal_pairs(codes)
    # Arms may take turns in both files, so that equal arms are no coincidence.
    same_arm = _share_of_equal_pairs(rows["arm_code"])[1]
    # Timings drift, so that neighbours are often equal, and files that meet once stay together.
    steps = rows.select("arm_code", code=codes).select(
        (pl.col("code") == pl.col("code").shift()).over("arm_code").mean()
    )
    counted = max(counted / same_arm, steps.item() or 0)
    at_most = max(at_most / same_arm, counted)
    timed = ns[ns > 0]
    by_step = _CROWDING * np.gcd.reduce(timed) / np.median(timed) if len(timed) else 1.0
    return _Series(codes.to_numpy(), min(at_most, max(counted, float(by_step))))


def _agree_by_place(one: Codes, other: Codes, chance: float, allowed: float) -> bool:
    """Some cells were corrected."""
    from scipy.special import bdtrc  # Slow to load, and a first import does not need it.

    count = min(len(one), len(other))
    equal = int((one[:count] == other[:count]).sum())
    return equal >= 2 and 2 * equal > count and bool(bdtrc(equal - 1, count, chance) < allowed)


def _agree_in_any_order(one: Codes, other: Codes, allowed: float) -> bool:
    """The rows were sorted anew: Pearson's test finds the two counts of each value too close."""
    from scipy.special import chdtr

    values, places = np.unique(np.concatenate([one, other]), return_inverse=True)
    first, second = (
        np.bincount(own, minlength=len(values)) for own in np.split(places, [len(one)])
    )
    gaps = (first * len(other) - second * len(one)).astype(float) ** 2
    statistic = (gaps / (first + second)).sum() / (len(one) * len(other))
    # Counts are whole, so equal ones are not as rare as the continuous distribution says.
    statistic += (len(values) / (first + second).mean()) / 4
    return len(values) > 1 and bool(chdtr(len(values) - 1, statistic) < allowed)


def _stretches(codes: Codes, length: int) -> Codes:
    mixed = codes[: len(codes) - length + 1].copy()
    for shift in range(1, length):
        mixed = mixed * _MIXER + codes[shift : shift + len(mixed)]
    return mixed


def _share_a_stretch(one: Codes, other: Codes, chance: float, allowed: float) -> bool:
    """One file has a part of the other, anywhere in it."""
    length = max(2, math.ceil(math.log(allowed / len(one) / len(other)) / math.log(chance)))
    if length > min(len(one), len(other), 200):
        return False
    theirs = pl.Series(_stretches(other, length)).implode()
    return pl.Series(_stretches(one, length)).is_in(theirs).any()


def _is_sorted(rows: pl.DataFrame, column: str) -> bool:
    """Unrelated files that are both sorted have long stretches and many places in common."""
    steps = rows.select(pl.col(column).diff().over("arm_code").sign()).to_series()
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return rises + falls >= 8 and 9 * min(rises, falls) < max(rises, falls)


def are_alike(staged: pl.DataFrame, earlier: pl.DataFrame, *, among: int) -> bool:
    """Both have the columns of `Comparison.staged_timings`. `among` files are compared in all."""
    size = min(staged.height, earlier.height)
    if size < 2:
        return False
    # Small files can give little evidence, and a wrong refusal holds back little.
    allowed = min(0.05, max(1e-6, size**-2)) / among
    with_times = bool(staged["time_us"].count() and earlier["time_us"].count())
    theirs = _series(earlier, "ns", with_times=with_times)
    are_sorted = _is_sorted(staged, "ns") and _is_sorted(earlier, "ns")
    # The earlier import may have taken a timer that counts from the start for the handshake.
    for column in ["ns", *(["since_start_ns"] if staged["since_start_ns"].sum() else [])]:
        own = _series(staged, column, with_times=with_times)
        pair, chance = (own.codes, theirs.codes), max(own.chance, theirs.chance)
        if _agree_in_any_order(*pair, allowed):
            return True
        if chance < 1 and not are_sorted:
            # Rows are not independent, so a stretch must be twice as long as they would need.
            by_stretch = _share_a_stretch(*pair, math.sqrt(chance), allowed)
            if by_stretch or _agree_by_place(*pair, chance, allowed):
                return True
    return False
