"""The one definition of a percentile."""

import math
from fractions import Fraction
from functools import lru_cache

MIN_TAIL = 10


def rank_of(percentile: float, *, count: int) -> int:
    """Rank, from 1, of a percentile among sorted values (Hyndman and Fan's type 1).

    The arithmetic is exact because, in floats, 0.07 * 100 is above 7.

    >>> rank_of(7, count=100)
    7
    """
    share = _share(percentile)
    return max(1, -(-share.numerator * count // share.denominator))


@lru_cache
def count_needed(percentile: float) -> int:
    """The least count that leaves enough values on both sides for an interval.

    >>> count_needed(99.9)
    10000
    """
    share = _share(percentile)
    return math.ceil(MIN_TAIL / min(share, 1 - share))


@lru_cache
def _share(percentile: float) -> Fraction:
    return Fraction(str(percentile)) / 100
