"""What a user asks of a report. The command line, REST and Python share this one value."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_analysis.model.errors import ReportError

Metric = Literal["handshake", "connect", "ttfb", "ttlb"]
Side = Literal["client", "server"]
Text = Annotated[str, Field(max_length=2048)]

_AGO = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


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
        description="FIELD=VALUE. Several values for one field mean any of them.",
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
    def filters(self) -> dict[str, list[str]]:
        """The values that each filtered field may have."""
        filters: dict[str, list[str]] = {}
        for condition in self.where:
            name, _, value = condition.partition("=")
            filters.setdefault(name, []).append(value)
        return filters

    @field_validator("by", "percentiles", mode="before")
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

    @field_validator("percentiles")
    @classmethod
    def _ascending(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(value)))

    @field_validator("where")
    @classmethod
    def _has_values(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if any("=" not in condition for condition in value):
            raise ValueError("write each filter as FIELD=VALUE, such as os=android")
        return value

    @field_validator("since", "until", mode="before")
    @classmethod
    def _read_time(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if age := re.fullmatch(r"(\d{1,5})([smhd])", value):
            return datetime.now(UTC) - timedelta(**{_AGO[age[2]]: int(age[1])})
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
