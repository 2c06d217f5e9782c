"""What every choice of a plan depends on."""

from dataclasses import dataclass
from functools import cached_property

from pqmeter_analysis.model.budget import Budget
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.summaries.contents import Contents


@dataclass(frozen=True, kw_only=True)
class Study:
    """`exact` says that the connections are few enough to keep each distinct duration."""

    options: ReportOptions
    contents: Contents
    baseline: int
    observational: bool
    exact: bool

    @cached_property
    def budget(self) -> Budget:
        return self.options.limits

    @cached_property
    def percentiles(self) -> list[float]:
        return sorted({*self.options.percentiles, *(limit.p for limit in self.budget.time)})
