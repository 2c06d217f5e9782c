"""What a user asks of a report. The command line, REST and Python share this one value."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.quantities import seconds_with_unit
from pqmeter_analysis.model.terms import ROUND_TRIP, TIME

Metric = Literal["handshake", "connect", "ttfb", "ttlb"]
Side = Literal["client", "server"]
Text = Annotated[str, Field(max_length=2048)]

_CLOCK_SKEW = timedelta(minutes=5)  # How far a probe's clock may run ahead of ours.
_MATCH_NAMES = {"time": TIME, "period": TIME, "rtt": ROUND_TRIP, "round_trip": ROUND_TRIP}
_SET_BY_THE_HANDSHAKE = re.compile(
    r"arm|outcome|error|alert|\w+_group|group_id|(handshake|ttfb|ttlb|keygen|encaps|decaps)_us"
)


@dataclass(frozen=True)
class Filter:
    """Keeps the connections whose field has one of the values, or else leaves them out."""

    field: str
    values: tuple[str, ...]
    leaves_out: bool


def _moment_of_age(text: str) -> datetime | None:
    try:
        return datetime.now(UTC) - timedelta(seconds=seconds_with_unit(text))
    except (ValueError, OverflowError):
        return None


class ReportOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    baseline: Text | None = Field(None, description="The arm that the others are compared with.")
    metric: Metric = Field("handshake", description="The duration to compare.")
    side: Side | None = Field(None, description="Whose clock. The client's where there are both.")
    by: tuple[Text, ...] = Field(
        (), max_length=8, description="Fields or labels to segment by.", examples=[["os"]]
    )
    where: tuple[Text, ...] = Field(
        (),
        max_length=64,
        description="FIELD=VALUE keeps any of the values given for a field. FIELD!=VALUE leaves "
        "those out, and nulls stay.",
        examples=[["resumed=false"]],
    )
    since: datetime | None = Field(
        None, description="Keep connections from this time on: RFC 3339, or an age such as 24h."
    )
    until: datetime | None = Field(None, description="Keep connections before this time.")
    percentiles: tuple[Annotated[float, Field(gt=0, lt=100)], ...] = Field(
        (50.0, 75.0, 90.0, 95.0, 99.0), min_length=1, max_length=32
    )
    budget: Text | None = Field(
        None, description="What an arm may cost.", examples=[DEFAULT_BUDGET]
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the resampling.")
    match: tuple[Text, ...] = Field(
        ("auto",),
        min_length=1,
        max_length=8,
        description="Compare like for like on these fields. `auto` takes those on which the arms "
        "differ, and `none` turns it off.",
    )
    sequential: int | None = Field(
        None,
        ge=1,
        le=10**12,
        description="Make intervals that hold however often one looks, tightest near this many "
        "connections an arm.",
    )
    at_most: int | None = Field(
        None,
        ge=0,
        le=10**12,
        description="Answer from a fixed sample of about this many records. 0 means all.",
    )

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Options from those that are not None, or a ReportError in plain words."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            raise ReportError(f"{first['loc'][0]} {first['input']!r}: {reason}") from None

    @property
    def filters(self) -> tuple[Filter, ...]:
        values: dict[str, list[str]] = {}
        for condition in self.where:
            name, _, value = condition.partition("=")
            values.setdefault(name, []).append(value)
        return tuple(
            Filter(name.removesuffix("!"), tuple(own), leaves_out=name.endswith("!"))
            for name, own in values.items()
        )

    @property
    def matched_fields(self) -> tuple[str, ...] | None:
        """Those that the user named, or None where the report is to choose them."""
        if self.match == ("auto",):
            return None
        return () if self.match == ("none",) else self.match

    @property
    def limits(self) -> Budget:
        return Budget.parse(self.budget or DEFAULT_BUDGET)

    @model_validator(mode="before")
    @classmethod
    def _an_age_ends_now(cls, given: Any) -> Any:
        """A record from a clock that says 2199 is not from the last hour."""
        if (
            isinstance(given, dict)
            and not given.get("until")
            and _moment_of_age(str(given.get("since")))
        ):
            return given | {"until": datetime.now(UTC) + _CLOCK_SKEW}
        return given

    @field_validator("by", "match", "percentiles", mode="before")
    @classmethod
    def _split_commas(cls, value: Any) -> Any:
        items = value if isinstance(value, list | tuple) else [value]
        return [
            part
            for item in items
            for part in (item.split(",") if isinstance(item, str) else [item])
        ]

    @field_validator("by")
    @classmethod
    def _each_field_once(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.strip() for name in value))

    @field_validator("match")
    @classmethod
    def _known_names(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(_MATCH_NAMES.get(n.strip(), n.strip()) for n in value))
        if len(names) > 1 and {"auto", "none"} & set(names):
            raise ValueError("write auto or none alone, or else name the fields")
        if unfit := [name for name in names if _SET_BY_THE_HANDSHAKE.fullmatch(name)]:
            raise ValueError(
                f"the arm decides {unfit[0]}, so matching on it would hide the arm's cost; "
                "match on what was settled before the handshake, such as target, os or rtt_us"
            )
        return names

    @field_validator("percentiles")
    @classmethod
    def _ascending(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(value)))

    @field_validator("where")
    @classmethod
    def _has_values(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if any("=" not in condition for condition in value):
            raise ValueError("write each filter as FIELD=VALUE or FIELD!=VALUE, such as os=android")
        return value

    @field_validator("since", "until", mode="before")
    @classmethod
    def _read_time(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if moment := _moment_of_age(value):
            return moment
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            raise ValueError("write a time like 2026-03-01T12:00:00Z, or an age like 24h") from None

    @field_validator("since", "until")
    @classmethod
    def _utc_by_default(cls, value: datetime | None) -> datetime | None:
        return value.replace(tzinfo=UTC) if value and not value.tzinfo else value

    @field_validator("budget")
    @classmethod
    def _readable(cls, value: str | None) -> str | None:
        return None if value is None else str(Budget.parse(value))
