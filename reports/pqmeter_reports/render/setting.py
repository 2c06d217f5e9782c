"""When, where and how a report's connections were measured."""

from collections.abc import Iterator

from pqmeter_analysis.model.budget import Budget
from pqmeter_analysis.model.report import Report, Values
from pqmeter_analysis.wording.figures import counted
from pqmeter_analysis.wording.names import filter_words, joined
from pqmeter_reports.render.layout import METRICS

_ORIGINS = {
    "measured": "real handshakes",
    "emulated": "real handshakes over emulated links",
    "relay": "real handshakes through a delaying relay",
    "simulated": "simulated data",
    "imported": "imported records",
}


def measured_in_brief(report: Report) -> str:
    facts = dict(measured(report))
    when = f" {facts['When']}." if "When" in facts else ""
    return f"{report.experiment}: {facts['What']}.{when}"


def measured(report: Report) -> Iterator[tuple[str, str]]:
    method, whole = report.method, report.segments[0]
    connections = counted(sum(arm.connections for arm in whole.arms), "connection")
    where = f", where {filter_words(method.filters)}" if method.filters else ""
    yield "What", f"{METRICS[report.metric]} of {connections}, timed by the {report.side}{where}"
    if method.first and method.last:
        end = "%H:%M" if method.first.date() == method.last.date() else "%Y-%m-%d %H:%M"
        yield "When", f"{method.first:%Y-%m-%d %H:%M} to {method.last:{end}} UTC"
    for heading, name, noun in (
        ("From", "vantage", "vantage"),
        ("To", "target", "target"),
        ("Links", "lab_link", "link"),
        ("Chains", "lab_chain", "certificate chain"),
    ):
        if (values := method.setting.get(name)) and values.count:
            yield heading, _listed(values, noun)
    if method.origins:
        yield "How", "; ".join(_ORIGINS.get(each, each) for each in method.origins).capitalize()
    yield "Budget", _budget(report)


def _listed(values: Values, noun: str) -> str:
    if values.count > len(values.commonest):
        return f"{counted(values.count, noun)}, such as {'; '.join(values.commonest[:3])}"
    return "; ".join(values.commonest)


def _budget(report: Report) -> str:
    budget = Budget.parse(report.method.budget)
    amounts: dict[str, list[str]] = {}
    for limit in budget.time:
        both = [f"{100 * limit.share:g}%"] * bool(limit.share)
        both += [f"{limit.milliseconds:g} ms"] * bool(limit.milliseconds or not both)
        amount = (
            f"{both[0]} slower, or {both[1]} if that is more," if both[1:] else f"{both[0]} slower"
        )
        whose = "a typical connection" if limit.p == 50 else f"the slowest {100 - limit.p:g}%"
        amounts.setdefault(amount, []).append(whose)
    times = "; ".join(f"{amount} for {joined(whose)}" for amount, whose in amounts.items())
    return f"At most {times}. At most {budget.failure_rate * 1000:g} more failures in 1,000"
