"""The report. Text, HTML, CSV, the REST reply and the result tables are renderings of it.

Durations are in milliseconds, rates run from 0 to 1, and percentiles from 0 to 100.
"""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from pqmeter_analysis.model.options import Metric, Side

Status = Literal["ok", "too_few", "not_reached"]
Decision = Literal["within_budget", "over_budget", "undecided"]
Resampling = Literal["clients", "time_blocks", "connections"]
Value = bool | int | str | None


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Interval(Frozen):
    """A limit is null where it is unbounded, or where the status gives no interval."""

    low: float | None = None
    high: float | None = None


class Estimate(Interval):
    value: float | None


class Percentile(Frozen):
    p: float = Field(examples=[95])
    value: float | None = Field(description="Null where it falls among failures.", examples=[48.2])
    status: Status
    bootstrap: Interval
    maritz_jarrett: Interval = Field(description="Assumes independent connections.")


class Difference(Estimate):
    """The arm minus the baseline."""

    p: float
    status: Status
    percent: float | None = Field(description="The value, as a percentage of the baseline's.")


class Point(Frozen):
    """A point of a distribution curve."""

    p: float
    value: float


class Bar(Frozen):
    """The share of an arm's connections that took more than `low`, and at most `high`."""

    low: float
    high: float
    share: float


class Arm(Frozen):
    arm: str = Field(examples=["X25519MLKEM768"])
    connections: int
    failures: int = Field(description="Connections that failed before the metric's phase ended.")
    fallbacks: int = Field(description="Connections that agreed on another group than offered.")
    hello_retries: int
    clients: int
    percentiles: tuple[Percentile, ...]
    failure_rate: float | None
    failures_by_outcome: dict[str, int]
    failure_rate_by_outcome: dict[str, float]
    fallback_rate: float | None
    hello_retry_rate: float | None
    resumption_rate: float | None
    loss_rate: float | None = Field(description="With retransmits or segments out of order.")
    bytes: dict[str, float] = Field(description="Means over full, successful handshakes.")
    kem: dict[str, float] = Field(description="The median time of each KEM operation.")
    kem_paths: tuple[str, ...]
    round_trips: float | None = Field(description="The median of handshake time over RTT.")
    distribution: tuple[Point, ...]
    histogram: tuple[Bar, ...]


class Crossover(Frozen):
    percentile: float
    low: float
    high: float
    faster_above: str
    size: float | None = Field(description="The largest lead of that arm above the crossover.")


class ClientPercentile(Estimate):
    p: float
    status: Status


class PerClient(Frozen):
    """Differences between the least handshake time of each arm, within a path."""

    clients: int
    paths: int
    paths_left_out: int = Field(description="With fewer than 3 full handshakes in either arm.")
    share_not_slower: float
    percentiles: tuple[ClientPercentile, ...]
    curve: tuple[Point, ...]
    noise: tuple[Point, ...] = Field(description="One half of the baseline against the other.")


class Verdict(Frozen):
    decision: Decision
    time: Decision
    failures: Decision
    reason: str


class Path(Frozen):
    client: str | None
    target: str | None
    ip_version: int | None
    resampling: Resampling
    differences: tuple[Difference, ...]
    failure_difference: Estimate
    minimum_difference: float | None
    verdict: Verdict


class Comparison(Frozen):
    arm: str
    baseline: str
    differences: tuple[Difference, ...]
    curve: tuple[Difference, ...] = Field(description="Differences across the percentiles.")
    crossovers: tuple[Crossover, ...]
    hidden_reversal: float | None = Field(
        description="Without a crossover: the largest reversal that the data could still hide."
    )
    failure_difference: Estimate
    extra_round_trips: float | None
    without_loss: tuple[Difference, ...] = Field(
        description="Descriptive, so without intervals: successes that met no loss."
    )
    per_client: PerClient | None
    paths: tuple[Path, ...]
    verdict: Verdict


class Scope(Frozen):
    segment: dict[str, Value] = Field(
        description="Empty for everything together.", examples=[{"os": "android"}]
    )
    resampling: Resampling
    units: int = Field(description="How many clients, time blocks or connections were resampled.")


class Segment(Scope):
    arms: tuple[Arm, ...]
    comparisons: tuple[Comparison, ...]


class Exclusions(Frozen):
    local: int = Field(0, description="Faults of the probe itself.")
    missing_metric: int = Field(0, description="Successes that lack the metric.")
    outage: int = Field(0, description="Failures while every arm failed on their path.")
    filtered_failures: int = Field(0, description="Failures that lack a filtered field.")


class Method(Frozen):
    version: str
    replicates: int
    by: tuple[str, ...]
    filters: tuple[str, ...]
    since: datetime | None
    until: datetime | None
    budget: str
    exclusions: Exclusions
    failures_observed: bool
    observational: bool = Field(description="Clients chose their arms; nobody assigned them.")
    origins: tuple[str, ...]


class Heading(Frozen):
    experiment: str = Field(examples=["demo"])
    metric: Metric
    side: Side
    unit: Literal["ms"] = "ms"
    baseline: str = Field(examples=["X25519"])
    confidence: float = Field(examples=[0.95])
    seed: int
    simulated: bool
    answer: tuple[str, ...] = Field(description="The result in words.")
    warnings: tuple[str, ...]
    method: Method


class Report(Heading):
    segments: tuple[Segment, ...]

    @property
    def within_budget(self) -> bool:
        """Whether there are verdicts, and all of them, in every segment, are `within_budget`."""
        decisions = {c.verdict.decision for s in self.segments for c in s.comparisons}
        return decisions == {"within_budget"}
