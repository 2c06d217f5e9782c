"""What a store holds of one experiment."""

from datetime import datetime

from pydantic import Field

from pqmeter_analysis.model.report import Frozen


class ArmCount(Frozen):
    arm: str
    records: int
    failures: int


class Experiment(Frozen):
    name: str = Field(examples=["demo"])
    records: int
    arms: tuple[ArmCount, ...]
    sides: tuple[str, ...]
    origins: tuple[str, ...]
    fields: tuple[str, ...] = Field(description="Fields and labels to segment or filter by.")
    first: datetime | None
    last: datetime | None
