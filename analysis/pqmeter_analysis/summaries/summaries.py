"""All that a report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Sample
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.contents import Contents, SegmentKey
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.plan import Plan
from pqmeter_analysis.summaries.sums import Sums


@dataclass(frozen=True, kw_only=True)
class Summaries:
    """With a `sample`, all but `contents` describe that. `sizes` are counts with their bytes.

    The least times of paths come from the `client_share` of the clients.
    """

    options: ReportOptions
    contents: Contents
    plan: Plan
    sizes: Mapping[SegmentKey, Mapping[int, Counts]]
    clients: Mapping[SegmentKey, Clients]
    sums: Sums
    sample: Sample | None = None
    client_share: float = 1
