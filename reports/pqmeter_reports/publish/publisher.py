"""Decides which experiments need a refresh, and when."""

import logging
from contextlib import AbstractContextManager
from importlib.metadata import version

from prometheus_client import Counter, Gauge

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_reports.publish.refresh import Refresh
from pqmeter_reports.publish.rounds import in_rounds
from pqmeter_store import results
from pqmeter_store.cancelling import CancellableEngine, CancelledError
from pqmeter_store.deletion import drop_results
from pqmeter_store.engine import Engine
from pqmeter_store.marks import partition_marks
from pqmeter_store.recovery import finish_changes

DEFAULT_REST_S = 10
DEFAULT_AT_MOST = 20_000_000

_VERSION = version("pqmeter")
_LOG = logging.getLogger("pqmeter.publishing")
_REFRESHES = Counter(
    "pqmeter_refreshes", "Refreshes of an experiment's published results", ["result"]
)
_LAST_ROUND = Gauge(
    "pqmeter_published_timestamp_seconds", "When all experiments were last checked for new records"
)


class Publisher:
    """Any number of these may share a store."""

    def __init__(self, engine: Engine, *, budget: str, at_most: int = DEFAULT_AT_MOST) -> None:
        self._store_engine = engine
        self._engine = CancellableEngine(engine)
        self._options = ReportOptions.of(budget=budget, at_most=at_most)
        self._settled: dict[str, results.Holdings] = {}
        self._partitions: dict[int, tuple[int, dict[str, results.Holdings]]] = {}

    def publish(self) -> list[str]:
        """One round. Returns the experiments that it refreshed, which are those that changed."""
        finish_changes(self._store_engine)
        published = results.fingerprints(self._engine)
        rough = self._rough_holdings()
        for name in published.keys() - rough.keys():
            drop_results(self._store_engine, name)
        self._settled = {
            name: held for name, held in self._settled.items() if published.get(name, "")
        }
        refreshed = []
        # Small experiments go first, so that they do not wait for a large one.
        for name in sorted(rough, key=lambda name: (rough[name].records, name)):
            if self._settled.get(name) == rough[name]:
                continue
            try:
                if self._refresh(name, published.get(name)):
                    refreshed.append(name)
                self._settled[name] = rough[name]
            except CancelledError:
                raise
            except Exception:
                _REFRESHES.labels("failed").inc()
                _LOG.exception("the results of %s are not refreshed; trying again later", name)
        _LAST_ROUND.set_to_current_time()
        return refreshed

    def running(self, *, least_rest_s: float) -> AbstractContextManager[None]:
        """Publishes from a thread of its own."""
        return in_rounds(self.publish, self._engine, "results", least_rest_s=least_rest_s)

    def _rough_holdings(self) -> dict[str, results.Holdings]:
        """Reads only the partitions that have changed since the last round."""
        known = self._partitions
        self._partitions = {
            number: known[number]
            if number in known and known[number][0] == mark
            else (mark, results.rough_holdings(self._engine, number))
            for number, mark in partition_marks(self._engine).items()
        }
        return {name: held for _, own in self._partitions.values() for name, held in own.items()}

    def _refresh(self, name: str, published: str | None) -> bool:
        # Taken before the reports, so a record that arrives meanwhile brings another refresh.
        held = results.holdings(self._engine, name)
        # Only an experiment that is sampled depends on the sample's size.
        at_most = self._options.at_most if held.records > (self._options.at_most or 0) else 0
        options = self._options.model_copy(update={"at_most": at_most})
        made_with = f"{_VERSION} {options.budget} {at_most}"
        fingerprint = f"{held.records} {held.newest_us} {made_with}"
        if fingerprint == published:
            return False
        made = Refresh(self._engine, name, options).results(fingerprint, records=held.records)
        results.replace_results(self._engine, made)
        _REFRESHES.labels("partial" if made.problems else "complete").inc()
        return True
