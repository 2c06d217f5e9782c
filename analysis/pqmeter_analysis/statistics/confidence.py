"""How wide an interval must be, for one look or for any number of them."""

import math
from dataclasses import dataclass, replace
from typing import Self

from scipy.special import ndtr, stdtrit

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2

# Waudby-Smith and others (2024), "Time-uniform central limit theory and asymptotic confidence
# sequences": the value of N rho^2 at which their sequence is tightest after N observations.
_ERROR = 1 - CONFIDENCE
_TUNING = -2 * math.log(_ERROR) + math.log(1 - 2 * math.log(_ERROR))


@dataclass(frozen=True)
class Confidence:
    """`tail` is the chance that the truth lies beyond one limit.

    `progress` is None for one look at the data. For any number of looks, it is the connections
    so far over the number at which the interval should be tightest.

    >>> from scipy.special import ndtri
    >>> round(-float(ndtri(Confidence(progress=1).tail_of_one_look)), 2)
    3.04
    """

    tail: float = TAIL
    progress: float | None = None

    def shared_among(self, tests: int) -> Self:
        """Bonferroni's bound."""
        return replace(self, tail=self.tail / max(tests, 1))

    def grown(self, growth: float) -> Self:
        """For a sample that is so many times as large."""
        return replace(self, progress=self.progress and self.progress * growth)

    @property
    def tail_of_one_look(self) -> float:
        """The tail area at which an ordinary interval is as wide as this one."""
        if not self.progress:
            return self.tail
        spent = self.progress * _TUNING
        square = 2 * (spent + 1) / spent * math.log(math.sqrt(spent + 1) / (2 * self.tail))
        return max(float(ndtr(-math.sqrt(square))), 1e-300)

    def stretch(self, *, units: float) -> float:
        """How many times as wide as a plain 95% interval this one is."""
        if units < 2 or self == Confidence():
            return 1.0
        wanted = critical_value(self.tail_of_one_look, units=units)
        return wanted / critical_value(TAIL, units=units)


def critical_value(tail: float, *, units: float) -> float:
    """Student's t for a tail area, scaled for the bootstrap's too small variance.

    >>> round(critical_value(0.025, units=20), 2)
    2.15
    """
    if units < 2:
        return math.inf
    return -float(stdtrit(units - 1, tail)) * math.sqrt(units / (units - 1))
