"""Comparisons that can decide nothing, whatever their figures are, and why."""

from collections.abc import Mapping

from pqmeter_analysis.resampling import MANY_CLIENTS
from pqmeter_analysis.summaries import PathSummary, SegmentSummary, Summaries
from pqmeter_analysis.wording.figures import counted

_NOT_OFFERED = "the target does not offer this group"
_OTHER_TIMES = (
    "one arm was also measured at times when the other was not, so the figures compare different "
    "times; use --by run, --since or --until"
)


class Fairness:
    """Each method gives an objection to comparing an arm with the baseline, or None."""

    def __init__(self, summaries: Summaries, segment: SegmentSummary) -> None:
        self._names = [arm.name for arm in summaries.survey.arms]
        self._baseline = summaries.baseline
        self._own = segment

    def of_path(self, path: PathSummary, arm: int) -> str | None:
        other_times = _OTHER_TIMES if arm in path.samples.nested else None
        return self._unmeasured(arm, path.tallies) or other_times

    def of_paths_together(self, arm: int) -> str | None:
        used = [path.tallies for path in self._own.paths or () if arm in path.tallies]
        compared = sum(each[arm]["rows"] for each in used if self._baseline in each)
        if 2 * compared >= self._own.census.where(arm=arm).rows:
            return None
        return (
            "most of its connections are on paths that did not use the baseline; "
            "let each client use both"
        )

    def of_segment(self, arm: int) -> str | None:
        """For a verdict on all of the segment at once, where no path has one of its own."""
        censuses = {each: self._own.census.where(arm=each) for each in (arm, self._baseline)}
        tallies = {
            each: {
                "rows": census.rows,
                "fallbacks": census.count("fallback"),
                "no_common_group": census.count("no_common_group"),
            }
            for each, census in censuses.items()
        }
        if objection := self._unmeasured(arm, tallies):
            return objection
        if self._own.paths is None:
            return "there are too many paths to compare; narrow them with --where"
        if self._own.paths:
            return "no path used both arms; let each client use both"
        return self.of_pooling(arm)

    def of_pooling(self, arm: int) -> str | None:
        own = self._own
        fewest = min(own.clients.get(each, 0) for each in (arm, self._baseline))
        if own.samples.resampling == "clients" and fewest < MANY_CLIENTS:
            return (
                f"an arm has only {counted(fewest, 'client')}, too few to tell the arm from its "
                f"clients; {MANY_CLIENTS} in each arm would do, or let each client use both"
            )
        if arm in own.unmatched:
            return (
                "only some of one arm's clients used the other, so the figures compare different "
                "clients; keep those that used both with --where, or read the per-client figures"
            )
        return _OTHER_TIMES if arm in own.samples.nested else None

    def _unmeasured(self, arm: int, tallies: Mapping[int, Mapping[str, int]]) -> str | None:
        for each in (arm, self._baseline):
            name, tally = self._names[each], tallies[each]
            if tally["no_common_group"] == tally["rows"]:
                return f"{_NOT_OFFERED}: it refused every connection of {name}"
            if 2 * tally["fallbacks"] > tally["rows"]:
                return f"{_NOT_OFFERED}: most connections of {name} fell back to another"
        return None
