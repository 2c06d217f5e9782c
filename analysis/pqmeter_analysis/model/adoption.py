"""What share of an experiment's connections is post-quantum: the question, and the answer."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["post_quantum", "classical", "unknown"]

Counted = Literal["groups", "signatures", "offered-signatures"]

_Text = Annotated[str, Field(max_length=2048)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class AdoptionOptions(_Frozen):
    """These mean what they do in a report."""

    model_config = ConfigDict(extra="forbid")

    of: Counted = Field("groups", description="Whose post-quantum share to count.")
    by: tuple[_Text, ...] = Field((), description="Fields or labels to segment by.")
    where: tuple[_Text, ...] = Field((), description="FIELD=VALUE, or FIELD!=VALUE.")
    side: Literal["client", "server"] | None = Field(None, description="Whose records.")
    since: _Text | None = Field(None, description="RFC 3339, or an age such as 24h.")
    until: _Text | None = Field(None, description="Keep connections before this time.")


class Share(_Frozen):
    connections: int = Field(description="Completed handshakes. A sampled one counts for many.")
    post_quantum_share: float | None = Field(
        description="From 0 to 1, among the connections whose group is known."
    )


class GroupShare(_Frozen):
    group: str | None = Field(description="Or the signature. Null where the records name none.")
    kind: Kind
    connections: int
    share: float


class PeriodShare(Share):
    start: datetime


class SegmentShare(Share):
    segment: dict[str, str | None] = Field(description="Empty for the whole.")
    failures: int = Field(description="Failed handshakes, which are not among the connections.")
    latest: float | None = Field(description="The post-quantum share in the last full period.")
    groups: tuple[GroupShare, ...]
    periods: tuple[PeriodShare, ...]


class Holdout(Share):
    """One value of a field, such as an OS, whose connections clearly lag behind the others."""

    field: str
    value: str
    classical: int
    share_of_classical: float


class Adoption(_Frozen):
    experiment: str
    of: Counted
    side: str
    simulated: bool
    period_seconds: int = Field(description="A month counts as 30 days, and a year as 365.")
    answer: str
    segments: tuple[SegmentShare, ...] = Field(description="The whole first, then the largest.")
    still_classical: tuple[Holdout, ...]
    warnings: tuple[str, ...]
