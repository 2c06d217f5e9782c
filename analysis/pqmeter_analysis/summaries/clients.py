"""How many clients there are, and the least time of each arm on each path.

The least of a path's handshakes is close to the pure cost of computing and sending, free of
queues and loss.
"""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

MIN_HANDSHAKES = 3

_MOSTLY = 0.75
_BEYOND_CHANCE = 0.2


@dataclass(frozen=True)
class Clients:
    """Those of one segment. `paths` may hold only a sample of whole clients.

    It has a row for each `path` and `arm`, with its `client`, its `rows`, and its full
    `handshakes`. `shared` is the smaller of that count and the baseline's. `difference_ns` is
    between the least of so many in each arm, and `noise_ns` between two halves of the baseline.
    """

    total: int = 0
    by_arm: Counter[int] = field(default_factory=Counter)
    paths: pl.DataFrame | None = None

    def minima(self, arm: int) -> tuple[pl.DataFrame, int] | None:
        """The paths with enough handshakes in both arms, and how many others there are."""
        if self.paths is None:
            return None
        kept = self.paths.filter(pl.col("arm") == arm, pl.col("shared") >= MIN_HANDSHAKES)
        others = self.paths.filter(pl.col("handshakes") > 0)["path"].n_unique() - len(kept)
        return (kept, others) if len(kept) else None

    def one_arm_has_only_some(self, arm: int, baseline: int) -> bool:
        """Whether one arm's clients are only a part of the other's.

        A small arm that is drawn at random for each connection misses many clients too, and is
        fair. So only the connections that lack a counterpart beyond that chance count.
        """
        sizes = self.by_arm[arm], self.by_arm[baseline]
        if self.paths is None or min(sizes) >= (1 - _BEYOND_CHANCE) * max(sizes):
            return False
        rows = pl.col("rows").cast(pl.Float64)
        clients = self.paths.group_by("client").agg(
            ours=rows.filter(pl.col("arm") == arm).sum(),
            theirs=rows.filter(pl.col("arm") == baseline).sum(),
        )
        ours, theirs = clients["ours"].to_numpy(), clients["theirs"].to_numpy()
        alone = ours[theirs == 0].sum(), theirs[ours == 0].sum()
        if alone[0] >= (1 - _MOSTLY) * ours.sum() and alone[1] >= (1 - _MOSTLY) * theirs.sum():
            return False
        both = ours + theirs
        share = ours.sum() / both.sum()
        by_chance = (both * (share**both + (1 - share) ** both)).sum()
        return bool(sum(alone) - by_chance > _BEYOND_CHANCE * both.sum())
