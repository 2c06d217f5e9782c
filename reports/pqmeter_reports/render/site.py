"""What a page needs to be explored when it is served: its links, and its form's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.model.report import Hotspot, Segment
from pqmeter_analysis.wording.names import segment_words


@dataclass(frozen=True)
class Site:
    """`root` leads from the page to `/`. `asked` holds the options that the page was given.

    All links are relative, so that the pages also work below a proxy's prefix.
    """

    root: str
    experiment: Experiment | None = None
    asked: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def given(self, name: str) -> str:
        return ",".join(self.asked.get(name, ()))

    def page(self, part: str = "") -> str:
        assert self.experiment is not None
        return f"{self.root}experiments/{quote(self.experiment.name, safe='')}{part}"

    def report(self, **changes: Sequence[str]) -> str:
        return f"{self.page()}?{urlencode({**self.asked, **changes}, doseq=True)}"

    def download(self, form: str) -> str:
        assert self.experiment is not None
        route = f"{self.root}v1/experiments/{quote(self.experiment.name, safe='')}/report"
        return f"{route}?{urlencode({**self.asked, 'format': [form]}, doseq=True)}"

    def without(self, condition: str) -> str:
        return self.report(where=[each for each in self.asked["where"] if each != condition])

    def of_hotspot(self, hotspot: Hotspot) -> str:
        if not hotspot.period_s:
            return self._narrowed(hotspot.where)
        end = datetime.fromisoformat(hotspot.value) + timedelta(seconds=hotspot.period_s)
        return self.report(since=[hotspot.value], until=[f"{end:%Y-%m-%dT%H:%M:%SZ}"])

    def of_segment(self, segment: Segment) -> str:
        conditions = [segment_words({name: value}) for name, value in segment.segment.items()]
        return self._narrowed(conditions, by=[])

    def _narrowed(self, conditions: Sequence[str], **changes: Sequence[str]) -> str:
        """Several values of one field mean any of them, so the field's earlier ones must go."""
        names = {each.partition("=")[0] for each in conditions}
        kept = [each for each in self.asked.get("where", ()) if each.partition("=")[0] not in names]
        return self.report(where=[*kept, *conditions], **changes)
