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


class Check(Estimate):
    """One term of the budget, with the difference and the interval that decided it."""

    p: float | None = Field(description="Null for the check on the failure rate.")
    baseline: float | None = Field(description="The baseline's own time, or its failure rate.")
    allowed: float | None
    decision: Decision


class Needs(Frozen):
    """How much more data would decide a verdict, four times in five."""

    connections: int = Field(description="Further connections an arm.")
    clients: int = Field(description="Further clients an arm. 0 if the present ones will do.")
    seconds: int | None = Field(description="How long that takes at the recent rate.")


class Verdict(Frozen):
    decision: Decision
    time: Decision
    failures: Decision
    code: str = Field(description="A stable name for the reason.", examples=["hotspots"])
    reason: str
    checks: tuple[Check, ...] = Field(description="Of these connections all together.")
    needs: Needs | None = Field(None, description="Null unless more data would decide it.")


class Matched(Frozen):
    """The arms differed in these fields, and both were weighed to one mix of them."""

    fields: tuple[str, ...] = Field(examples=[["target", "ts", "rtt_us"]])
    failure_fields: tuple[str, ...] = Field(description="Those of them that failures have too.")
    share: float = Field(description="Of the arm's connections, those with comparable ones.")
    unmatched_differences: tuple[Difference, ...]
    since: datetime | None = Field(None, description="After a ramp: when both arms began to run.")
    until: datetime | None = Field(None, description="After a ramp: when the baseline stopped.")


class Hotspot(Frozen):
    """A part of the connections that is over the budget. A connection that is in several
    hotspots counts in the one that was found first.
    """

    field: str = Field(examples=["target"])
    value: str = Field(description="Under the field `period`, the period's start in RFC 3339.")
    period_s: int | None = Field(description="How long the period is.")
    where: tuple[str, ...] = Field(description="The filters that select it. A period has none.")
    share: float
    differences: tuple[Difference, ...]
    checks: tuple[Check, ...]
    reason: str


class EveryoneElse(Frozen):
    """The connections outside the hotspots."""

    share: float
    differences: tuple[Difference, ...]
    verdict: Verdict


class Search(Frozen):
    """How far the search for hotspots went."""

    values: int = Field(description="How many paths, targets, hours and the like it looked at.")
    hotspot_share: float = Field(description="Of the connections, those in any hotspot.")
    thin_share: float = Field(description="Those on paths with too few to be judged alone.")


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
    matched: Matched | None = Field(description="If set, the differences are like for like.")
    hotspots: tuple[Hotspot, ...] = Field(description="The worst first.")
    everyone_else: EveryoneElse | None = Field(None, description="Null without hotspots.")
    search: Search
    verdict: Verdict


class SegmentHeading(Frozen):
    segment: dict[str, Value] = Field(
        description="Empty for everything together.", examples=[{"os": "android"}]
    )
    resampling: Resampling
    units: int = Field(description="How many clients, time blocks or connections were resampled.")


class Segment(SegmentHeading):
    arms: tuple[Arm, ...]
    comparisons: tuple[Comparison, ...]


class ChainSize(Frozen):
    arm: str
    extra_bytes: int = Field(description="How much larger its chain is than the baseline's.")
    added: Difference = Field(description="At the percentile that is nearest to the median.")
    extra_round_trips: float | None
    failure_difference: Estimate


class SizeRange(Frozen):
    """From one size that was tried to the next, in bytes beyond the baseline's chain."""

    above_bytes: int
    up_to_bytes: int


class ChainMark(Frozen):
    """What a leaf and one intermediate with this signature add, against ECDSA P-256."""

    signature: str
    extra_bytes: int


class ExtraChain(Frozen):
    """Cost and failures against size, from `pqmeter-server --extra-chain`."""

    sizes: tuple[ChainSize, ...]
    step: SizeRange | None = Field(description="Where handshakes first take another round trip.")
    failures_rise: SizeRange | None = Field(description="Where they first fail more often.")
    marks: tuple[ChainMark, ...]


class Exclusions(Frozen):
    local: int = Field(0, description="Faults of the probe itself.")
    missing_metric: int = Field(0, description="Successes that lack the metric.")
    outage: int = Field(0, description="Failures while every arm failed on their path.")
    filtered_failures: int = Field(0, description="Failures that lack a filtered field.")
    outweighing: int = Field(0, description="Records whose sample_rate outweighs all the others.")
    stray_arms: int = Field(0, description="Records of rare arms, where there are very many arms.")


class Sample(Frozen):
    """Counts of connections and failures are exact. All else comes from this sample."""

    records: int
    of: int = Field(description="How many records it was drawn from.")
    by: Literal["client", "id"]


class Values(Frozen):
    count: int
    commonest: tuple[str, ...]


class Finding(Frozen):
    code: str = Field(description="A stable name for the warning.", examples=["matched"])
    text: str


class Design(Frozen):
    """How the arms were given out, which decides what the comparison may adjust for."""

    assigned_by: Literal["lab", "probes", "operator", "clients"]
    clients_keep_their_arm: bool
    treatment: tuple[str, ...] = Field(
        description="Fields and labels that are part of the arm, and so are not adjusted for."
    )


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
    design: Design | None = Field(None, description="Null if nothing was compared.")
    origins: tuple[str, ...]
    match: tuple[str, ...]
    resolution: float | None = Field(description="The step that the durations come in.")
    sample: Sample | None
    sequential: int | None
    first: datetime | None = Field(description="When the first connection was made.")
    last: datetime | None
    setting: dict[str, Values] = Field(
        description="The values of `vantage` and `target`, and of `lab_link` and `lab_chain`. "
        "Above 200,000 records, those that a sample holds."
    )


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
    findings: tuple[Finding, ...] = Field(description="The warnings, each with its code.")
    method: Method


class Report(Heading):
    segments: tuple[Segment, ...]
    extra_chain: ExtraChain | None = None

    @property
    def within_budget(self) -> bool:
        """Whether there are verdicts, and all of them, in every segment, are `within_budget`."""
        return self._decisions() == {"within_budget"}

    @property
    def over_budget(self) -> bool:
        """Whether any verdict, in any segment, is `over_budget`."""
        return "over_budget" in self._decisions()

    def _decisions(self) -> set[Decision]:
        return {c.verdict.decision for s in self.segments for c in s.comparisons}
