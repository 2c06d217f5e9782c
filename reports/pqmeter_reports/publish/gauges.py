"""Results as Prometheus gauges. What is not known has no series, and is never given as 0."""

import math
from collections.abc import Collection
from typing import get_args

import polars as pl
from prometheus_client.core import GaugeMetricFamily

from pqmeter_analysis.model.report import Comparison, Decision, Report
from pqmeter_analysis.summaries.adoption import kind_of

_ARM = ("experiment", "side", "arm")
_ADDED = (*_ARM, "metric", "percentile")
_FAMILIES: dict[str, tuple[str, tuple[str, ...]]] = {
    "verdict": ("1 for the arm's verdict in the window, and 0 for the others", (*_ARM, "decision")),
    "time_added_seconds": ("The arm's duration minus the baseline's", _ADDED),
    "time_added_low_seconds": ("The lower confidence limit of the time added", _ADDED),
    "time_added_high_seconds": ("The upper confidence limit of the time added", _ADDED),
    "window_connections": ("The arm's connections in the window", _ARM),
    "failure_ratio": ("The share of the arm's connections that failed", _ARM),
    "fallback_ratio": ("The share that agreed on another group than the one offered", _ARM),
    "post_quantum_ratio": ("Of the handshakes on a known group, the post-quantum share", _ARM),
    "outage_connections": ("Failures set aside, as every arm failed on their path", _ARM[:2]),
    "simulated": ("1 if the results come from simulated records", _ARM[:2]),
    "vantage_last_seen_timestamp_seconds": ("When its latest record was stored", ("vantage",)),
    "results_left_out": ("What has no series, for a limit or a report that failed", ("kind",)),
    "results_timestamp_seconds": ("When the results in these metrics were last made", ()),
    "results_window_seconds": ("The length of the trailing window", ()),
    "fallback_budget_ratio": ("The share of fallbacks that the budget allows", ()),
}


class Gauges:
    """One round's series. `has_failed_report` is set after a fault that may pass."""

    def __init__(self) -> None:
        self.has_failed_report = False
        self.families = {
            name: GaugeMetricFamily(f"pqmeter_{name}", text, labels=labels)
            for name, (text, labels) in _FAMILIES.items()
        }

    def set(self, name: str, value: float | None, *labels: str) -> None:
        if value is not None:
            self.families[name].add_metric(labels, value)

    def add_report(self, report: Report, arms: Collection[str]) -> None:
        """Only for the `arms` that are named."""
        whole, place = report.segments[0], (report.experiment, report.side)
        self.set("outage_connections", report.method.exclusions.outage, *place)
        for arm in (each for each in whole.arms if each.arm in arms):
            self.set("window_connections", arm.connections, *place, arm.arm)
            # Where failures may go unrecorded, seeing none does not make the rate 0.
            if report.method.failures_observed or arm.failures:
                self.set("failure_ratio", arm.failure_rate, *place, arm.arm)
            self.set("fallback_ratio", arm.fallback_rate, *place, arm.arm)
        for comparison in (each for each in whole.comparisons if each.arm in arms):
            self._add_comparison(comparison, report.metric, *place, comparison.arm)

    def add_groups(self, groups: pl.DataFrame, experiment: str, side: str) -> None:
        """From the rows of `live_groups`."""
        for (arm,), own in groups.group_by("arm", maintain_order=True):
            weights = {"post_quantum": 0.0, "classical": 0.0, "unknown": 0.0}
            for group, completed in own["group_name", "completed"].iter_rows():
                weights[kind_of(group)] += completed
            if known := weights["post_quantum"] + weights["classical"]:
                share = weights["post_quantum"] / known
                self.set("post_quantum_ratio", share, experiment, side, arm)

    def _add_comparison(self, comparison: Comparison, metric: str, *arm: str) -> None:
        for decision in get_args(Decision):
            self.set("verdict", comparison.verdict.decision == decision, *arm, decision)
        for added in comparison.differences:
            if added.status == "ok" and added.value is not None:
                labels = (*arm, metric, f"{added.p:g}")
                low = -math.inf if added.low is None else added.low
                high = math.inf if added.high is None else added.high
                self.set("time_added_seconds", added.value / 1000, *labels)
                self.set("time_added_low_seconds", low / 1000, *labels)
                self.set("time_added_high_seconds", high / 1000, *labels)
