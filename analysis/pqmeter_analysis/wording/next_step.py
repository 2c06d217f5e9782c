"""The end of the opening: what to do."""

from pqmeter_analysis.model.report import Comparison, Needs
from pqmeter_analysis.model.terms import PERIOD
from pqmeter_analysis.wording import costs
from pqmeter_analysis.wording.figures import capitalised, counted, duration, percent
from pqmeter_analysis.wording.subject import Aside, Sentences, Subject, some_of


def next_step(subject: Subject) -> Sentences:
    decision, over = subject.comparison.verdict.decision, ""
    if subject.is_a_size and decision != "undecided":
        return
    if subject.segments_over:
        over = f"It is over budget for {some_of(subject.segments_over)}"
    if decision == "within_budget":
        yield f"{over}, so hold the rollout there." if over else "By this budget, it can ship."
        return
    if over and not subject.comparison.hotspots:
        yield Aside(3, f"{over}.")
    if decision == "over_budget":
        yield _hold(subject.comparison)
        return
    yield from _doubt(subject)
    yield _remedy(subject)
    yield "This is not a pass."


def _hold(own: Comparison) -> str:
    """Leaving some out is good advice only where most connections stay, and are within budget."""
    rest = own.everyone_else
    if own.verdict.code == "path_over_budget":
        others = [p.verdict.decision for p in own.paths if p.verdict.decision != "over_budget"]
        suffices = set(others) == {"within_budget"} and 2 * len(others) > len(own.paths)
    elif rest and rest.verdict.decision == "over_budget":
        return "Hold the rollout: leaving those out would not be enough."
    else:
        suffices = bool(rest and rest.verdict.decision == "within_budget" and rest.share > 0.5)
    if not suffices:
        return "Hold the rollout."
    if any(each.field == PERIOD for each in own.hotspots):
        return "Hold the rollout until you know what happened then."
    return "Hold the rollout, or leave those connections out of it."


def _doubt(subject: Subject) -> Sentences:
    """What is in doubt, where the cost that was just given does not show it."""
    verdict = subject.comparison.verdict
    if not subject.lacks_only_data:
        return
    doubt = costs.deciding(verdict.checks)
    if verdict.code == "path_undecided":
        yield Aside(1, "Not every large path is within budget yet.")
    elif doubt.p is None:
        more = percent(max(doubt.high or 1, 0), 2).replace("%", " percentage points")
        allowed = f"{100 * (doubt.allowed or 0):g} are allowed"
        yield Aside(1, f"It could still fail up to {more} more often, where {allowed}.")
    elif doubt.low is None and doubt.high is None:
        yield Aside(1, f"There are too few connections to judge p{doubt.p:g}.")


def _remedy(subject: Subject) -> str:
    own, verdict = subject.comparison, subject.comparison.verdict
    reason, would_decide = verdict.reason, "would decide it" in verdict.reason
    if not subject.lacks_only_data:
        return f"{capitalised(reason)}." if own.arm in reason else f"For {own.arm}, {reason}."
    if verdict.needs:
        return needs_sentence(verdict.needs)
    if verdict.code == "path_undecided" and "decide it" not in reason:
        return f"{capitalised(reason)}."
    if would_decide and own.matched and own.matched.since:
        return "To decide it, run the baseline again beside it."
    if would_decide and subject.is_sampled:
        return "A larger --at-most would decide it."
    clauses = [each for each in reason.split("; ") if "time alone" not in each]
    return f"{capitalised(clauses[-1])}."


def needs_sentence(needs: Needs) -> str:
    clients = f", from {counted(needs.clients, 'new client')}," * bool(needs.clients)
    time = f" That takes {duration(needs.seconds)} at the recent rate." if needs.seconds else ""
    return f"About {needs.connections:,} more connections an arm{clients} would decide it.{time}"
