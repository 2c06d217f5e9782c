"""Keeps the results of a trailing window ready for Prometheus, so that a scrape runs no query."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from prometheus_client import REGISTRY, Metric
from prometheus_client.registry import Collector

from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_reports.making import make_report
from pqmeter_reports.publish.gauges import Gauges
from pqmeter_reports.publish.rounds import in_rounds
from pqmeter_store.cancelling import CancellableEngine, CancelledError
from pqmeter_store.engine import Engine
from pqmeter_store.live import LiveSide, Window, last_seen, live_groups, live_sides
from pqmeter_store.marks import partition_marks
from pqmeter_store.results import store_time

MOST_SIDES = 50
MOST_ARMS = 16
MOST_VANTAGES = 2000

_CLOCK_SKEW = timedelta(minutes=5)
# While no record arrives, results change only as old ones leave the window. They are made again
# once it has moved on by this share of its length.
_SLIDE_WHILE_IDLE = 0.1
_LOG = logging.getLogger("pqmeter.publishing")


@dataclass(frozen=True)
class _Round:
    gauges: Gauges
    marks: dict[int, int]
    ends: datetime

    def still_holds(self, marks: dict[int, int], now: datetime) -> bool:
        return marks == self.marks and now < self.ends and not self.gauges.has_failed_report


class LiveResults(Collector):
    """Each round replaces all series. After one that fails there are none: old ones would lie."""

    def __init__(self, engine: Engine, *, window_s: float, budget: str, at_most: int) -> None:
        self._engine = CancellableEngine(engine)
        self._length = timedelta(seconds=window_s)
        self._options = ReportOptions.of(budget=budget, at_most=at_most)
        self._made_s = 0.0
        self._last: _Round | None = None
        self._show(Gauges())

    def collect(self) -> list[Metric]:
        return self._shown

    def refresh(self) -> None:
        """One round."""
        try:
            now, marks = store_time(self._engine), partition_marks(self._engine)
            if not (self._last and self._last.still_holds(marks, now)):
                # A probe's clock may be a little ahead. One that is far ahead must not be live.
                gauges = self._measure(Window(now - self._length, now + _CLOCK_SKEW))
                self._last = _Round(gauges, marks, now + self._length * _SLIDE_WHILE_IDLE)
        except BaseException:
            self._last = None
            self._show(Gauges())
            raise
        self._made_s = now.timestamp()
        self._show(self._last.gauges)

    @contextmanager
    def running(self, *, least_rest_s: float) -> Iterator[None]:
        """Refreshes from a thread of its own, and is a part of the process's metrics."""
        REGISTRY.register(self)
        try:
            with in_rounds(self.refresh, self._engine, "metrics", least_rest_s=least_rest_s):
                yield
        finally:
            REGISTRY.unregister(self)

    def _show(self, results: Gauges) -> None:
        own = Gauges()
        own.set("results_timestamp_seconds", self._made_s)
        own.set("results_window_seconds", self._length.total_seconds())
        own.set("fallback_budget_ratio", self._options.limits.fallback_rate)
        self._shown: list[Metric] = [
            family if family.samples else results.families[name]
            for name, family in own.families.items()
        ]

    def _measure(self, window: Window) -> Gauges:
        gauges = Gauges()
        sides, all_sides = live_sides(self._engine, window, most=MOST_SIDES)
        left_out = Counter(sides=all_sides - len(sides), arms=0, reports=0)
        for live in sides:
            left_out.update(self._add_side(gauges, live, window))
        seen, all_vantages = last_seen(self._engine, most=MOST_VANTAGES)
        left_out["vantages"] = all_vantages - len(seen)
        for vantage, time in seen.items():
            gauges.set("vantage_last_seen_timestamp_seconds", time.timestamp(), vantage)
        for kind, count in left_out.items():
            gauges.set("results_left_out", count, kind)
        return gauges

    def _add_side(self, gauges: Gauges, live: LiveSide, window: Window) -> dict[str, int]:
        """Returns what it had to leave out."""
        groups = live_groups(self._engine, live, window, most_arms=MOST_ARMS)
        gauges.set("simulated", live.simulated, live.experiment, live.side)
        gauges.add_groups(groups, live.experiment, live.side)
        if live.metric is None:  # Some servers' logs have groups, but no durations.
            return {}
        options = self._options.model_copy(
            update={"side": live.side, "metric": live.metric, **vars(window)}
        )
        try:
            report = make_report(
                self._engine, live.experiment, options, checkpoint=self._engine.checkpoint
            )
        except CancelledError:
            raise
        except Exception as error:
            is_unforeseen = not isinstance(error, ReportError)
            message = "%s has no results in /metrics: %r"
            _LOG.warning(message, live.experiment, error, exc_info=is_unforeseen)
            gauges.has_failed_report |= is_unforeseen
            return {"reports": 1}
        arms = set(groups["arm"])
        gauges.add_report(report, arms)
        return {"arms": sum(each.arm not in arms for each in report.segments[0].arms)}
