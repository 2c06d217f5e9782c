"""One refresh of one experiment: its reports and rollups, gathered to be stored together."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from pqmeter_analysis.assembly.report import build_report
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_analysis.wording.names import segment_name
from pqmeter_reports.making import make_report, read_summaries
from pqmeter_reports.publish import tables
from pqmeter_store.cancelling import CancellableEngine, CancelledError
from pqmeter_store.experiments import unknown_experiment
from pqmeter_store.record import METRICS
from pqmeter_store.results import Results, store_time
from pqmeter_store.rollups import EVERYTHING, MOST_VALUES, Rollups, extents, largest_segments

DIMENSIONS = ("os", "vantage", "country", "ip_version", "resumed")

# A 95% interval for p95 needs 72 connections an arm. A dimension waits until a segment has them.
_LEAST_SEGMENT = 144
_WHOLE = "all connections"
_LOG = logging.getLogger("pqmeter.publishing")


class Refresh:
    """A part that fails becomes a `problem` among the notes, and the other parts go on."""

    def __init__(self, engine: CancellableEngine, experiment: str, options: ReportOptions) -> None:
        self._engine = engine
        self._experiment = experiment
        self._options = options
        self._parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._problems: list[tuple[str | None, str]] = []
        self._left_out: set[str] = set()
        self._may_pass = False

    def results(self, fingerprint: str, *, records: int) -> Results:
        """Their fingerprint is empty after a fault that may pass, so that they are made again."""
        began = store_time(self._engine)
        sides = extents(self._engine, self._experiment, DIMENSIONS)
        if not sides:
            raise unknown_experiment(self._engine, self._experiment)
        present = {name for extent in sides.values() for name in extent.present}
        dimensions = [name for name in DIMENSIONS if name in present]
        if dimensions and records < MOST_VALUES * _LEAST_SEGMENT:
            largest = largest_segments(self._engine, self._experiment, dimensions)
            dimensions = [
                name
                for name in dimensions
                if largest[name] >= _LEAST_SEGMENT
                or any(extent.values[name] > MOST_VALUES for extent in sides.values())
            ]
        for side, extent in sides.items():
            metric = next((m for m in METRICS if f"{m}_us" in extent.present), METRICS[0])
            options = self._options.model_copy(update={"side": side, "metric": metric})
            fit = [name for name in dimensions if extent.values[name] <= MOST_VALUES]
            for name in sorted({*dimensions} - {*fit}):
                with self._attempt(f"The results by {name}", side, dimension=name):
                    raise ReportError(f"it has more than {MOST_VALUES} segments")
            sized = "ttlb_us" in extent.present and "body_bytes" in present
            self._side(side, options, fit, sized=sized)
        self._rollups([name for name in dimensions if name not in self._left_out])
        self._note_problems()
        merged = {name: self._merged(name) for name in self._parts}
        if "verdicts" in merged:
            merged["verdicts"] = tables.ranked(merged["verdicts"])
        return Results(
            experiment=self._experiment,
            refreshed_at=began,
            fingerprint="" if self._may_pass else fingerprint,
            simulated=any(extent.is_simulated for extent in sides.values()),
            records=records,
            budget=str(self._options.limits),
            problems=len(self._problems),
            tables=merged,
        )

    def _side(
        self, side: str, options: ReportOptions, dimensions: list[str], *, sized: bool
    ) -> None:
        whole = None
        with self._attempt("The report", side):
            summaries = read_summaries(
                self._engine,
                self._experiment,
                options,
                [(name,) for name in dimensions],
                checkpoint=self._engine.checkpoint,
            )
            whole = build_report(summaries)
        if whole is None:
            # The dashboards' filters still need the side, to lead to the problem.
            self._add("segments", pl.DataFrame({"segment": [_WHOLE]}), side, EVERYTHING)
            self._left_out.update(dimensions)
            return
        legend = tables.legend(whole)
        self._add_report(whole, legend, EVERYTHING)
        for at, name in enumerate(dimensions):
            with self._attempt(f"The results by {name}", side, dimension=name):
                report = build_report(
                    summaries, at, whole=whole.segments[0], checkpoint=self._engine.checkpoint
                )
                self._add_report(report, legend, name)
        if sized:
            # A download that failed has the size at which it stopped, so it belongs to no size.
            sizes = {"metric": "ttlb", "by": ("body_bytes",), "where": ("outcome=ok",)}
            with self._attempt("The time to last byte by body size", side):
                by_size = options.model_copy(update=sizes)
                rows = tables.last_byte(make_report(self._engine, self._experiment, by_size))
                if rows.height:
                    rows = rows.join(legend, on="arm").with_columns(segment=pl.lit(_WHOLE))
                    self._add("last_byte", rows, side, EVERYTHING)

    def _add_report(self, report: Report, legend: pl.DataFrame, dimension: str) -> None:
        made = tables.report_tables(report)
        # The answer is about all connections, so it would mislead beside one segment's figures.
        answer = () if report.method.by else report.answer
        segments = [segment_name(each) for each in report.segments[bool(report.method.by) :]]
        texts = [("answer", "", text) for text in answer]
        texts += [("warning", each.code, each.text) for each in report.findings]
        made["notes"] = tables.notes(segments, texts)
        for name, rows in made.items():
            if "arm" in rows.columns:
                # An arm that arrived during the refresh has no letter yet.
                rows = rows.join(legend, on="arm", how="left", maintain_order="left")
                rows = rows.with_columns(series=pl.coalesce("series", "arm"))
            self._add(name, rows, report.side, dimension)

    def _add(self, name: str, rows: pl.DataFrame, side: str, dimension: str) -> None:
        rows = rows.drop("experiment", "simulated", strict=False)
        self._parts[name].append(rows.with_columns(side=pl.lit(side), dimension=pl.lit(dimension)))

    def _rollups(self, dimensions: list[str]) -> None:
        rollups = Rollups(self._engine, self._experiment, dimensions)
        for count in (
            rollups.traffic,
            rollups.connections,
            rollups.adoption,
            rollups.vantages,
            rollups.code_paths,
        ):
            with self._attempt(f"The table result_{count.__name__}", None):
                self._parts[count.__name__].append(count())

    def _note_problems(self) -> None:
        if not self._problems:
            return
        for (side, dimension), rows in self._merged("segments").group_by("side", "dimension"):
            texts = [("problem", "", text) for own, text in self._problems if own in (side, None)]
            notes = tables.notes(rows["segment"].to_list(), texts)
            self._add("notes", notes, side, dimension)

    def _merged(self, name: str) -> pl.DataFrame:
        return pl.concat(self._parts[name], how="diagonal_relaxed")

    @contextmanager
    def _attempt(self, what: str, side: str | None, *, dimension: str = "") -> Iterator[None]:
        try:
            yield
        except CancelledError:
            raise
        except Exception as error:
            self._problems.append((side, f"{what} could not be published: {error}"))
            self._left_out.add(dimension)
            if not isinstance(error, ReportError):
                self._may_pass = True
                _LOG.exception("%s: %s", self._experiment, self._problems[-1][1])
