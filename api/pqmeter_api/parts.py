"""Parts of a report. Each has the report's own shape, with fewer fields in its segments."""

from typing import Self

from pqmeter_analysis.model.report import (
    Bar,
    Crossover,
    Difference,
    Frozen,
    Heading,
    Matched,
    Path,
    Percentile,
    PerClient,
    Point,
    Report,
    SegmentHeading,
)


class _Part(Heading):
    @classmethod
    def of(cls, report: Report) -> Self:
        return cls.model_validate(report, from_attributes=True)


class _Compared(Frozen):
    arm: str
    baseline: str


class ArmPercentiles(Frozen):
    arm: str
    connections: int
    failures: int
    percentiles: tuple[Percentile, ...]


class ComparedPercentiles(_Compared):
    differences: tuple[Difference, ...]
    matched: Matched | None


class SegmentPercentiles(SegmentHeading):
    arms: tuple[ArmPercentiles, ...]
    comparisons: tuple[ComparedPercentiles, ...]


class Percentiles(_Part):
    segments: tuple[SegmentPercentiles, ...]


class ComparedCrossovers(_Compared):
    crossovers: tuple[Crossover, ...]
    hidden_reversal: float | None


class SegmentCrossovers(SegmentHeading):
    comparisons: tuple[ComparedCrossovers, ...]


class Crossovers(_Part):
    segments: tuple[SegmentCrossovers, ...]


class ComparedClients(_Compared):
    per_client: PerClient | None
    paths: tuple[Path, ...]


class SegmentClients(SegmentHeading):
    comparisons: tuple[ComparedClients, ...]


class PerClients(_Part):
    segments: tuple[SegmentClients, ...]


class ArmDistribution(Frozen):
    arm: str
    distribution: tuple[Point, ...]
    histogram: tuple[Bar, ...]


class SegmentDistributions(SegmentHeading):
    arms: tuple[ArmDistribution, ...]


class Distributions(_Part):
    segments: tuple[SegmentDistributions, ...]
