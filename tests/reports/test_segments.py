"""Segments, filters and windows, and what is said of options that do not fit the data."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.terms import MAX_SEGMENTS
from tests.analysis.timings import START, compared, timings, warned


def labelled(name, values):
    return [json.dumps({name: value}) for value in values]


def counts(report):
    return [(each.segment, sum(arm.connections for arm in each.arms)) for each in report.segments]


def test_numeric_labels_sort_as_numbers_then_text_then_null(report_on):
    labels = [*labelled("kib", ["10", "big", "2", "1.5", "10"]), None]
    report = report_on(timings("A", np.ones(6), labels=labels), by="kib")
    order = [each.segment["kib"] for each in report.segments[1:]]
    assert order == ["1.5", "2", "10", "big", None]


def test_several_fields_filters_and_a_window_work_together(report_on):
    rows = timings(
        "A",
        np.ones(8),
        second=np.arange(8),
        asn=[1, 1, 1, 2, 2, 2, 3, 1],
        ip_version=[4, 4, 6, 4, 4, 6, 4, 4],
        country=["DE", "DE", "DE", "DE", "FR", "US", "DE", "DE"],
    )
    report = report_on(
        rows,
        by="asn,ip_version",
        where=["country=DE", "country=FR", "arm=A"],
        since=datetime.fromtimestamp(START + 1, UTC).isoformat(),
        until=datetime.fromtimestamp(START + 6, UTC).isoformat(),
    )
    assert counts(report) == [
        ({}, 4),
        ({"asn": 1, "ip_version": 4}, 1),
        ({"asn": 1, "ip_version": 6}, 1),
        ({"asn": 2, "ip_version": 4}, 2),
    ]


def test_a_label_with_a_fields_name_is_reached_by_its_prefix(report_on):
    rows = timings("A", [1], os="field", labels=labelled("os", ["label"]))
    assert counts(report_on(rows, by="os,labels.os"))[1][0] == {"os": "field", "labels.os": "label"}


def test_the_sides_are_never_mixed(report_on):
    rows = timings("A", [1, 2, 3], side=["client", "server", "server"])
    assert (report_on(rows).side, counts(report_on(rows))) == ("client", [({}, 1)])
    assert counts(report_on(rows, side="server")) == [({}, 2)]


@pytest.mark.parametrize(
    "text", ["it's", 'a"b\\', "\\N", "x\ty\nz", "') OR 1 --", "{a:b}", "日本🔑"]
)
def test_any_text_stays_text_in_sql(report_on, text):
    rows = timings([text, "other", "other"], [1, 2, 3], labels=labelled(text, [text, text, "no"]))
    report = report_on(rows, baseline=text, by=[text], where=[f"{text}={text}"])
    assert counts(report) == [({}, 2), ({text: text}, 2)]
    assert (compared(report).baseline, compared(report).differences[0].value) == (text, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "C"}, 'no arm is named "C"; the arms are: A, B'),
        ({"by": "oss"}, 'no field or label is named "oss".* os.* size'),
        ({"where": ["sizes=1"]}, 'no field or label is named "sizes"'),
        ({"where": ["os=beos"]}, "os has values such as: linux"),
        ({"where": ["os"]}, "FIELD=VALUE"),
        ({"where": ["resumed=maybe"]}, "true, false or null"),
        ({"where": ["asn=1; --"]}, "whole number"),
        ({"metric": "ttlb"}, "choose with --metric from: handshake"),
        ({"metric": "speed"}, "'handshake', 'connect', 'ttfb' or 'ttlb'"),
        ({"side": "server"}, "the sides are: client"),
        ({"since": "2001-01-01"}, "have no times"),
        ({"since": "yesterday"}, "write a time like"),
        ({"percentiles": "50,100"}, "less than 100"),
        ({"percentiles": "nan"}, "percentiles"),
        ({"by": "id"}, f"more than {MAX_SEGMENTS:,} segments"),
    ],
)
def test_options_that_do_not_fit_say_what_would(report_on, options, message):
    rows = timings(
        ["A", "B"] * 501, np.ones(1002), os="linux", labels=labelled("size", ["1"] * 1002)
    )
    with pytest.raises(ReportError, match=message):
        report_on(rows, **options)


def test_one_row_has_a_value_and_no_interval(report_on):
    report = report_on(timings("A", [4.2]))
    median = report.segments[0].arms[0].percentiles[0]
    assert (median.value, median.status, median.bootstrap.low) == (4.2, "too_few", None)
    assert "nothing to compare" in report.answer[0]
    assert not report.within_budget


@pytest.mark.parametrize(("count", "status"), [(999, "too_few"), (1000, "ok")])
def test_a_percentile_needs_ten_values_beyond_it(report_on, count, status):
    arm = report_on(timings("A", np.arange(count)), percentiles=99).segments[0].arms[0]
    assert arm.percentiles[0].status == status


def test_equal_values_of_a_fine_clock_differ_by_exactly_nothing(report_on):
    comparison = compared(report_on(*(timings(arm, np.full(1000, 3.001)) for arm in "AB")))
    assert {(each.value, each.low, each.high) for each in comparison.differences} == {(0, 0, 0)}
    assert (comparison.crossovers, comparison.verdict.decision) == ((), "within_budget")


def test_a_segment_without_the_baseline_has_no_comparison_and_says_so(report_on):
    report = report_on(timings(["A", "B", "B"], [1, 2, 3], os=["ios", "ios", "linux"]), by="os")
    assert report.segments[2].comparisons == ()
    assert warned(report, "baseline has no connections for os=linux")
