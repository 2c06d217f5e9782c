"""All that a report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Sample
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.contents import Contents, SegmentKey
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.plan import Plan
from pqmeter_analysis.summaries.strata import StratumCounts
from pqmeter_analysis.summaries.summing import Stage, Tallies


@dataclass(frozen=True, kw_only=True)
class Summaries:
    """With a `sample`, all but `contents` describe that. `sizes` are counts with their bytes."""

    options: ReportOptions
    contents: Contents
    plan: Plan
    sizes: Mapping[SegmentKey, Mapping[int, Counts]]
    clients: Mapping[SegmentKey, Clients]
    strata: Mapping[Stage, StratumCounts]
    tallies: Tallies
    sample: Sample | None = None
