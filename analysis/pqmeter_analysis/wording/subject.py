"""What one paragraph of the opening is about, and the sentences that it is made of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pqmeter_analysis.model.options import Metric
from pqmeter_analysis.model.report import Arm, Comparison
from pqmeter_analysis.summaries.chains import Growth
from pqmeter_analysis.summaries.contents import Cause
from pqmeter_analysis.wording.figures import kilobytes
from pqmeter_analysis.wording.names import joined

_MOST_NAMED = 3
_NEEDS_MORE = ("interval_crosses_budget", "too_few", "coarse_clock", "path_undecided")


class Aside(NamedTuple):
    """A sentence that is left out where there is no room, the highest `rank` first."""

    rank: int
    text: str


Sentences = Iterator[str | Aside]


@dataclass(frozen=True, kw_only=True)
class Subject:
    """`arms` are the arm and its baseline, and `scope` says which connections are meant.

    `labels` are those that differ wholly between the arms, and so count as part of them.
    """

    comparison: Comparison
    arms: tuple[Arm, Arm]
    metric: Metric
    in_lab: bool
    is_a_size: bool
    is_sampled: bool
    scope: str
    causes: Counter[Cause]
    growth: Growth
    labels: Sequence[str]
    segments_over: Sequence[str]

    @property
    def name(self) -> str:
        """An arm of `--extra-chain` is only a size."""
        if self.is_a_size:
            return f"a chain that is {kilobytes(self.growth.server_chain)} larger"
        return self.comparison.arm

    @property
    def lacks_only_data(self) -> bool:
        return self.comparison.verdict.code in _NEEDS_MORE

    @property
    def is_fair(self) -> bool:
        """Whether the figures mean what they seem to."""
        return self.comparison.verdict.decision != "undecided" or self.lacks_only_data


def some_of(names: Sequence[str]) -> str:
    """
    >>> some_of(list("abcde"))
    'a, b, c and 2 more'
    """
    more = len(names) - _MOST_NAMED
    return joined([*names[:_MOST_NAMED], f"{more:,} more"] if more > 0 else names)
