"""`--check`, the route `/verdict`, JUnit and Markdown say the same, and users' text stays text."""

from xml.etree import ElementTree

import numpy as np
import pytest
from fastapi.testclient import TestClient
from junitparser import Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from pqmeter.reporting import NOT_WITHIN_BUDGET, print_report
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.wording.reasons import REASONS
from pqmeter_api.app import create_app
from pqmeter_api.reporting import CurrentReporter
from pqmeter_reports.render import render
from pqmeter_reports.render.junit import render_junit
from tests.analysis.timings import lognormal, timings

A, B = (lognormal(seed, 1000, spread=0.02) for seed in (1, 2))
ODD = ("1. <b>x</b> | *y* &amp; ]]>", "- [a](http://example.test) www.example.test `c` \x1b\uffff")


def exits_with_3(report, allow_undecided):
    class Backend:
        def report(self, *_):
            return report

    options = {"form": "json", "check": True, "allow_undecided": allow_undecided}
    try:
        print_report(Backend(), "e", ReportOptions(), **options)
    except RuntimeError as exit_:
        return exit_.exit_code == NOT_WITHIN_BUDGET
    return False


def results(xml):
    return [
        list(map(type, case.result))
        for suite in JUnitXml.fromstring(xml.encode())
        for case in suite
    ]


@pytest.mark.parametrize(
    ("added", "decision", "code", "statuses", "kinds"),
    [
        (1, "within_budget", "within_budget", [200, 200], [[], []]),
        (5, "undecided", "interval_crosses_budget", [412, 200], [[Failure], [Skipped]]),
        (20, "over_budget", "too_slow", [412, 412], [[Failure], [Failure]]),
        (None, "undecided", "nothing_compared", [412, 200], [[Failure], [Skipped]]),
    ],
)
def test_every_gate_gives_the_same_answer(
    report_on, shared_store, added, decision, code, statuses, kinds
):
    report = report_on(timings("A", A), *([timings("B", B + added)] if added else []))
    client = TestClient(create_app(shared_store), base_url="http://localhost")
    route = f"/v1/experiments/{report.experiment}/verdict?baseline=A"
    reply = client.get(route).raise_for_status().json()
    assert (reply["decision"], reply["code"]) == (decision, code)
    assert reply["answer"] == list(report.answer)
    assert render(report, "markdown").startswith(f"## {report.experiment}: {decision[:4]}")
    for allowed, status, kind in zip((False, True), statuses, kinds, strict=True):
        assert client.get(f"{route}&check=true&allow_undecided={allowed}").status_code == status
        assert exits_with_3(report, allowed) == (status == 412)
        assert results(render(report, "junit", allow_undecided=allowed)) == [kind]


def test_the_route_and_check_agree_for_every_code(report_on, shared_store):
    report = report_on(timings("A", A), timings("B", B))
    app = create_app(shared_store)
    client = TestClient(app, base_url="http://localhost")
    [whole], [comparison] = report.segments, report.segments[0].comparisons
    served, reporter = [], CurrentReporter.__metadata__[0].dependency
    app.dependency_overrides[reporter] = lambda: lambda *_: served[-1]
    for code in REASONS:
        for decision in ("within_budget", "undecided", "over_budget"):
            verdict = comparison.verdict.model_copy(update={"code": code, "decision": decision})
            own = (comparison.model_copy(update={"verdict": verdict}),)
            segments = (whole, whole.model_copy(update={"comparisons": own}))
            made = report.model_copy(update={"segments": segments})
            served.append(made)
            for allowed in (False, True):
                reply = client.get(f"/v1/experiments/e/verdict?check=1&allow_undecided={allowed}")
                assert reply.json()["decision"] == decision
                assert (reply.status_code == 412) == exits_with_3(made, allowed)


def test_a_target_that_could_not_be_measured_is_an_error_in_junit(report_on):
    report = report_on(timings("A", A), timings("B", B))
    xml = render_junit([report], allow_undecided=True, unmeasured={"down:443": "refused"})
    assert (JUnitXml.fromstring(xml.encode()).errors, len(results(xml))) == (1, 2)


@pytest.mark.parametrize("name", ODD)
def test_users_text_stays_text_in_markdown_and_xml(report_on, name):
    own = {"os": np.resize(ODD, 1000)}
    shown = name.replace("\x1b", "\\x1b").replace("\uffff", "\\uffff")
    for arms in ([timings("A", A, **own), timings(name, B + 20, **own)], [timings(name, B, **own)]):
        report = report_on(*arms, by="os", baseline=arms[0]["arm"][0])
        tokens = (
            MarkdownIt("commonmark")
            .enable(["table", "strikethrough"])
            .parse(render(report, "markdown"))
        )
        inline = [each for token in tokens for each in token.children or ()]
        assert {each.type for each in inline} <= {"text", "strong_open", "strong_close"}
        assert "ordered_list_open" not in {each.type for each in tokens}
        assert shown in [each.content for each in inline]
        assert shown in "".join(ElementTree.fromstring(render(report, "junit").encode()).itertext())
