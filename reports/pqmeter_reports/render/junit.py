"""Reports as JUnit XML: a suite for each report, and a test for each verdict."""

from collections.abc import Iterator, Mapping, Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from pqmeter_analysis.model.report import Decision, Report
from pqmeter_analysis.wording.names import filter_words, segment_words
from pqmeter_reports.gate import NOTHING_COMPARED, Gate, lets_through
from pqmeter_reports.render.terminal import printable


def render_junit(
    reports: Sequence[Report], *, allow_undecided: bool, unmeasured: Mapping[str, str] = {}
) -> str:
    """A test fails where `--check` would. An undecided verdict that is allowed is skipped.

    `unmeasured` has the targets on which nothing worked, each with the reason.
    """
    document = JUnitXml("pqmeter")
    for report in reports:
        filters = filter_words(report.method.filters)
        name = report.experiment + " (simulated)" * report.simulated
        suite = TestSuite(printable(f"{name}, where {filters}" if filters else name))
        suite.add_testcases(list(_cases(report, allow_undecided)))
        for target, why in unmeasured.items():
            case = TestCase(printable(f"{target} can be measured"), printable(report.experiment))
            case.result = [Error(printable(why))]
            suite.add_testcase(case)
        document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    xml: bytes = document.tostring()  # type: ignore[no-untyped-call]
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml.decode()}\n'


def _cases(report: Report, allow_undecided: bool) -> Iterator[TestCase]:
    answer = "\n".join(map(printable, (*report.answer, *report.warnings)))

    def case(name: str, decision: Decision, code: str, reason: str, text: str) -> TestCase:
        made = TestCase(printable(name), printable(report.experiment))
        message = printable(f"{decision.replace('_', ' ')}: {reason}")
        made.system_out = text or message
        if decision != "within_budget":
            kind = Skipped if lets_through(decision, allow_undecided=allow_undecided) else Failure
            result = kind(message, code)
            result.text = text or message
            made.result = [result]
        return made

    comparisons = Gate.of(report).comparisons
    for each in comparisons:
        name = f"{each.arm} against {each.baseline}"
        name += f", {segment_words(each.segment)}" * bool(each.segment)
        own, text = each.verdict, "" if each.segment else answer
        yield case(name, own.decision, own.code, own.reason, text)
    if not comparisons:
        yield case(
            "an arm against the baseline",
            "undecided",
            NOTHING_COMPARED,
            "nothing was compared",
            answer,
        )
