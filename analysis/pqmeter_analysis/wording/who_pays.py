"""The middle of the opening: what a connection pays, who pays more, and why."""

from collections.abc import Sequence

from pqmeter_analysis.decisions.ranking import harm
from pqmeter_analysis.decisions.verdict import NEARLY_EVERYONE
from pqmeter_analysis.model.report import Check, Comparison
from pqmeter_analysis.model.terms import PERIOD
from pqmeter_analysis.wording import costs
from pqmeter_analysis.wording.figures import capitalised, counted, percent, rounded
from pqmeter_analysis.wording.likely_cause import likely_cause
from pqmeter_analysis.wording.names import hotspot_place, short_path_names
from pqmeter_analysis.wording.subject import Aside, Sentences, Subject, some_of


def who_pays(subject: Subject) -> Sentences:
    own, metric = subject.comparison, subject.metric
    verdict, rest = own.verdict, own.everyone_else
    if verdict.code == "path_over_budget":
        yield from _paths_over(subject)
        yield from _other_paths(own)
    elif is_within_on_every_path(own):
        named = zip(short_path_names(own.paths), own.paths, strict=True)
        name, path = max(named, key=lambda each: each[1].verdict.checks[0].value or 0)
        cost = costs.typical_and_slow(path.verdict.checks, metric)
        yield f"Where it costs most, on {name}, {subject.name} {cost}."
    elif rest and rest.verdict.checks and own.search.hotspot_share < NEARLY_EVERYONE:
        whom = "most" if rest.share > 0.5 else f"{percent(rest.share, 2)} of connections"
        cost, worst = (
            costs.typical_and_slow(rest.verdict.checks, metric),
            costs.deciding(rest.verdict.checks),
        )
        if worst.p is None and worst.decision == "over_budget":
            cost = costs.cost(worst, metric)
        yield f"For {whom}, {subject.name} {cost}."
        yield from _hotspots(subject, rest.verdict.checks)
    elif verdict.checks:
        cost = costs.typical_and_slow(verdict.checks, metric)
        baseline = "today's" if subject.is_a_size else own.baseline
        text = f"Against {baseline}, {subject.name} {cost}."
        yield text if subject.is_fair else Aside(2, text)
        minima = own.per_client.percentiles if own.per_client else ()
        least = min(minima, key=lambda each: abs(each.p - 50), default=None)
        yield from _cause(subject, costs.deciding(verdict.checks), least.value if least else None)
        yield from _hotspots(subject, ())


def is_within_on_every_path(own: Comparison) -> bool:
    decisions = {own.verdict.decision, *(each.verdict.decision for each in own.paths)}
    return len(own.paths) > 1 and decisions == {"within_budget"}


def _paths_over(subject: Subject) -> Sentences:
    own = subject.comparison
    named = list(zip(short_path_names(own.paths), own.paths, strict=True))
    over = [each for each in named if each[1].verdict.decision == "over_budget"]
    (name, path), *also = sorted(over, key=lambda each: -harm(each[1].verdict.checks))
    if also and 0 < len(own.hotspots) < len(over) < len(named):
        yield from _hotspots(subject, ())
        return
    checks, check = path.verdict.checks, costs.deciding(path.verdict.checks)
    if check.p:
        yield f"On {name}, {subject.name} {costs.typical_and_slow(checks, subject.metric)}."
    else:
        yield f"On {name}, {subject.name} {costs.cost(check, subject.metric)}."
    yield from _cause(subject, check, path.minimum_difference)
    if also:
        yield Aside(1, f"It is also over budget on {some_of([each for each, _ in also])}.")


def _other_paths(own: Comparison) -> Sentences:
    others = [each.verdict for each in own.paths if each.verdict.decision != "over_budget"]
    priced = [each for each in others if each.checks and each.checks[0].value is not None]
    if added := [each.checks[0].value or 0 for each in priced]:
        span = " to ".join(dict.fromkeys(rounded(each) for each in (min(added), max(added))))
        are_within = all(each.decision == "within_budget" for each in priced)
        state = "within budget" if are_within else "but not all are decided"
        which = f"{len(priced):,} of the others"
        if len(priced) == len(others):
            which = f"the other {len(priced):,}" if priced[1:] else "the other one"
        yield f"On {which} it adds {span} ms, {state}."
    if unpriced := len(others) - len(priced):
        yield Aside(1, f"No cost can be given for {counted(unpriced, 'path')}.")


def _hotspots(subject: Subject, others: Sequence[Check]) -> Sentences:
    """`others` are the checks of everyone else."""
    own, hotspots = subject.comparison, subject.comparison.hotspots
    if not hotspots:
        return
    first, check = hotspots[0], costs.deciding(hotspots[0].checks)
    usual = next((e for e in others if e.p == check.p and e.decision == "over_budget"), None)
    cost = costs.with_allowance(check, subject.metric)
    if usual and check.p and check.value and usual.value:
        more = rounded(check.value - usual.value)
        cost = f"adds {more} ms more{' to a slow one' * (check.p > 50)}"
    is_share_known = len(hotspots) == 1 and own.verdict.code == "hotspots"
    share = "" if is_share_known else f" ({percent(first.share, 2)} of connections)"
    yield f"{capitalised(hotspot_place(first))}{share}, {subject.name} {cost}."
    places = [hotspot_place(each) for each in hotspots[1:]]
    if len({each.field for each in hotspots}) == 1 and first.field != PERIOD:
        places[1:] = [each.value for each in hotspots[2:]]
    if places:
        verb = "also costs more" if usual else "is also over budget"
        yield Aside(1, f"It {verb} {some_of(places)}.")
    if others:
        yield from _cause(subject, check, None)


def _cause(subject: Subject, check: Check, least: float | None) -> Sentences:
    is_open = check.decision == "over_budget" and not subject.is_a_size
    if is_open and (why := likely_cause(subject, check, least_added=least)):
        yield Aside(0 if subject.growth.chain else 3, why)
