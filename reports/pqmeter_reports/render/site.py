"""What a page needs to be explored when it is served: its links, and its form's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_analysis.model.report import Hotspot, Segment
from pqmeter_analysis.wording.names import segment_words
from pqmeter_store.choices import Choices

CONTROLS = {
    "by": "Split by",
    "where": "Filter",
    "since": "From",
    "until": "Until",
    "metric": "Time measured",
    "baseline": "Baseline",
    "side": "Side",
    "budget": "Budget",
}
"""What the form calls each option."""


@dataclass(frozen=True)
class Site:
    """`root` leads from the page to `/`, and `part` from the report to the page. `asked` holds the
    options that the page was given, and `budget` is the server's.

    All links are relative, so that the pages also work below a proxy's prefix.
    """

    root: str
    choices: Choices | None = None
    asked: Mapping[str, Sequence[str]] = field(default_factory=dict)
    part: str = ""
    budget: str = DEFAULT_BUDGET
    is_signed_in: bool = False

    @property
    def experiment(self) -> str:
        assert self.choices is not None
        return self.choices.experiment

    @property
    def filters(self) -> dict[str, dict[str, str]]:
        """Under words such as "os is", each value with its condition. Any of them will do."""
        filters: dict[str, dict[str, str]] = {}
        for condition in self.asked.get("where", ()):
            name, _, value = condition.partition("=")
            words = f"{name[:-1]} is not" if name.endswith("!") else f"{name} is"
            filters.setdefault(words, {})[value] = condition
        return filters

    def given(self, name: str) -> str:
        return ",".join(self.asked.get(name, ()))

    def page(self, part: str = "") -> str:
        return f"{self.root}experiments/{quote(self.experiment, safe='')}{part}"

    def link(self, part: str, **changes: Sequence[str]) -> str:
        """A page of this experiment, with the present choices."""
        query = urlencode({**self.asked, **changes}, doseq=True)
        return self.page(part) + (f"?{query}" if query else "")

    def download(self, form: str) -> str:
        route = f"{self.root}v1/experiments/{quote(self.experiment, safe='')}/report"
        return f"{route}?{urlencode({**self.asked, 'of': [], 'format': [form]}, doseq=True)}"

    def without(self, name: str, value: str | None = None) -> str:
        """This page without an option, or without one of its values."""
        kept = [each for each in self.asked[name] if value not in (None, each)]
        return self.link(self.part, **{name: kept})

    def of_hotspot(self, hotspot: Hotspot) -> str:
        if not hotspot.period_s:
            return self.narrowed(hotspot.where)
        end = datetime.fromisoformat(hotspot.value) + timedelta(seconds=hotspot.period_s)
        return self.link("", since=[hotspot.value], until=[f"{end:%Y-%m-%dT%H:%M:%SZ}"])

    def of_segment(self, segment: Segment) -> str:
        conditions = [segment_words({name: value}) for name, value in segment.segment.items()]
        return self.narrowed(conditions, by=[])

    def narrowed(self, conditions: Sequence[str], **changes: Sequence[str]) -> str:
        """Several values of one field mean any of them, so the field's earlier ones must go."""
        names = {each.partition("=")[0] for each in conditions}
        kept = [each for each in self.asked.get("where", ()) if each.partition("=")[0] not in names]
        return self.link("", where=[*kept, *conditions], **changes)
