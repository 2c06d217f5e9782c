"""How many clients there are, and the least time of each arm on each path.

The least of a path's handshakes is close to the pure cost of computing and sending, free of
queues and loss. These summaries add up over a split of the connections by client.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pqmeter_analysis.statistics.arrays import Integers, Keys
from pqmeter_analysis.summaries.adding import added


@dataclass(frozen=True)
class Minima:
    """For each path with enough handshakes in both arms: the difference of their least times,
    and as `noise_ns` the same for two halves of the baseline. `left_out` counts the other paths.
    """

    path: Keys
    client: Keys
    difference_ns: Integers
    noise_ns: Integers
    left_out: int

    def __add__(self, other: "Minima") -> "Minima":
        return Minima(
            np.concatenate([self.path, other.path]),
            np.concatenate([self.client, other.client]),
            np.concatenate([self.difference_ns, other.difference_ns]),
            np.concatenate([self.noise_ns, other.noise_ns]),
            self.left_out + other.left_out,
        )


@dataclass(frozen=True)
class Overlap:
    """The connections of an arm and of the baseline, and those whose client used only that one.

    `by_size` counts the connections of both by how many their client made.
    """

    ours: int
    theirs: int
    ours_alone: int
    theirs_alone: int
    by_size: Counter[int]

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(
            self.ours + other.ours,
            self.theirs + other.theirs,
            self.ours_alone + other.ours_alone,
            self.theirs_alone + other.theirs_alone,
            self.by_size + other.by_size,
        )


@dataclass(frozen=True)
class Clients:
    """`largest` is the number of connections of the busiest one. The mappings are by arm."""

    total: int = 0
    largest: int = 0
    by_arm: Counter[int] = field(default_factory=Counter)
    minima: Mapping[int, Minima] = field(default_factory=dict)
    overlap: Mapping[int, Overlap] = field(default_factory=dict)

    def __add__(self, other: "Clients") -> "Clients":
        return Clients(
            self.total + other.total,
            max(self.largest, other.largest),
            self.by_arm + other.by_arm,
            added(self.minima, other.minima),
            added(self.overlap, other.overlap),
        )
