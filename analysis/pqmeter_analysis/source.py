"""What a report is built from: summaries of the records, never the records themselves.

Arms and segments are numbered by their place in the survey. Segment 0 is everything together.
A group is a segment, or one path within a segment. A series is one arm within one group, and
has the number `group * len(arms) + arm`. Durations are whole nanoseconds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from pqmeter_analysis.model.options import Side
from pqmeter_analysis.model.report import Value

FAILED = 2**44 - 1
"""The duration that stands for a failure. It is longer than any real one."""

UNITS = 128
MAX_SEGMENTS = 100
MAX_PATHS = 1000
MAX_SERIES = 8192

UNKNOWN_ARM = "unknown"
"""Where a server puts connections that failed before they showed an arm."""

MESSAGES = (
    "client_hello",
    "server_hello",
    "certificate",
    "certificate_verify",
    "handshake_sent",
    "handshake_received",
)
KEM_OPERATIONS = ("keygen", "encaps", "decaps")


@dataclass(frozen=True)
class ArmFacts:
    name: str
    offered_groups: tuple[str, ...]
    kem_paths: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Survey:
    experiment: str
    side: Side
    arms: tuple[ArmFacts, ...]
    segments: tuple[dict[str, Value], ...]
    named_baselines: tuple[str, ...]
    origins: tuple[str, ...]
    observational: bool


@dataclass(frozen=True)
class Group:
    segment: int
    path: int | None = None


class Source(Protocol):
    """Summaries of one experiment, under one set of options. A weight is a whole number."""

    def survey(self) -> Survey:
        """What there is to report on. Raises ReportError where the options do not fit it."""

    def census(self) -> pl.DataFrame:
        """`rows` and `weight` for each combination of these columns.

        `segment` (never 0 when there are others), `arm`, `series`, `exclusion` (a field of
        Exclusions, or null), `outcome`, the flags `failed`, `no_common_group`, `fallback`,
        `hello_retry`, `resumed` and `lossy` (null where unknown), and codes for `os`, `vantage`
        and `ip_version`. For each of MESSAGES, `NAME_sum` and `NAME_rows`.
        """

    def clients(self) -> pl.DataFrame:
        """`clients` and the rows of the `largest`, by `segment` and `arm` (-1 for all arms)."""

    def overlap(self, baseline: int) -> pl.DataFrame:
        """By `segment`, `arm` and `size`, a client's rows in that arm and the baseline together:
        `arm_rows` and `baseline_rows`, and of those `arm_alone` and `baseline_alone`, whose
        clients did not use the other.
        """

    def medians(self, rows: Mapping[int, int]) -> pl.DataFrame:
        """By `segment` and `arm`: KEM_OPERATIONS, `round_trips`, and `early` and `late`, the
        10th and 90th percentiles of the time of connecting. `rows` is the census's count for
        each series, so that large ones may be sampled.
        """

    def failure_causes(self) -> pl.DataFrame:
        """`rows` by `arm`, `outcome` and `error`, outages included, the commonest first."""

    def paths(self, segments: Sequence[int]) -> pl.DataFrame:
        """By `segment`, `path` and `arm`: `client`, `target`, `ip_version`, and counts of `rows`,
        `fallbacks` and `no_common_group`. It may stop once a segment has over MAX_PATHS.
        """

    def times(self, groups: Sequence[Group]) -> pl.DataFrame:
        """By `group`: the share of rows that are `timed`, and UNITS evenly spaced `quantiles`."""

    def histogram(
        self, groups: Sequence[Group], *, bits: int, within: tuple[int, Sequence[int]] | None = None
    ) -> pl.DataFrame:
        """A row for each `cell`: the durations of a `series` that agree in their leading `bits`.

        It has `low`, `high`, `rows`, `weight`, `square` (the sum of squared weights) and
        `lossless` (the weight of successes known to have met no loss). `within` restricts it to
        some cells of an earlier histogram, and gives that histogram's bits.
        """

    def unit_weights(
        self,
        groups: Sequence[Group],
        edges: Mapping[int, Sequence[int]],
        blocks: Mapping[int, Sequence[int]],
    ) -> pl.DataFrame:
        """`weight` by `series`, `unit` and `edge`, the last of the series' edges not above the
        duration. A unit is a time block for groups in `blocks`, which gives the blocks' starts,
        and otherwise a bucket of clients. Series without edges are left out.
        """

    def minima(self, baseline: int, *, nested: bool) -> pl.DataFrame:
        """By `segment`, `arm`, `path` and `client`: the `difference` of the least durations at
        equal counts, and `noise`, the same for two halves of the baseline. Paths with too few
        connections share a row whose difference is null, and `paths` counts them. `nested` says
        that each client lies within one segment.
        """
