"""The answer for a pipeline. `--check`, the route `/verdict` and JUnit all come from it."""

from typing import Self

from pydantic import Field

from pqmeter_analysis.decisions.checks import BEST_FIRST
from pqmeter_analysis.model.report import Decision, Frozen, Report, Value, Verdict

NOTHING_COMPARED = "nothing_compared"


class Judged(Frozen):
    segment: dict[str, Value] = Field(description="Empty for all connections together.")
    arm: str
    baseline: str
    verdict: Verdict


class Gate(Frozen):
    experiment: str
    simulated: bool
    decision: Decision = Field(description="The worst of all comparisons, in all segments.")
    code: str = Field(description="The reason for that decision.", examples=["hotspots"])
    answer: tuple[str, ...] = Field(description="The result in words.")
    comparisons: tuple[Judged, ...]

    @classmethod
    def of(cls, report: Report) -> Self:
        judged = tuple(
            Judged(segment=part.segment, arm=each.arm, baseline=each.baseline, verdict=each.verdict)
            for part in report.segments
            for each in part.comparisons
        )
        verdicts = (each.verdict for each in judged)
        worst = max(verdicts, key=lambda each: BEST_FIRST.index(each.decision), default=None)
        return cls(
            experiment=report.experiment,
            simulated=report.simulated,
            decision=worst.decision if worst else "undecided",
            code=worst.code if worst else NOTHING_COMPARED,
            answer=report.answer,
            comparisons=judged,
        )


def lets_through(decision: Decision, *, allow_undecided: bool) -> bool:
    return decision == "within_budget" or (decision == "undecided" and allow_undecided)


def passes(report: Report, *, allow_undecided: bool) -> bool:
    return lets_through(Gate.of(report).decision, allow_undecided=allow_undecided)
