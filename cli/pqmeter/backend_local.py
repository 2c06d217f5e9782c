"""The commands' backend, on a store that this process holds."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pqmeter_analysis.model.adoption import Adoption, AdoptionOptions
from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_ingest.export import ExportFormat, encode_records
from pqmeter_ingest.files.importer import Imported, import_file
from pqmeter_ingest.files.options import ImportOptions, Progress
from pqmeter_ingest.intake import Receipt, replay_dead_letters, store_lines
from pqmeter_reports.adoption.making import make_adoption
from pqmeter_reports.making import make_report
from pqmeter_store.dead_letters import DeadLetter, count_dead_letters, latest_dead_letters
from pqmeter_store.deletion import Deleted, delete_records
from pqmeter_store.experiments import list_experiments
from pqmeter_store.pages import record_pages
from pqmeter_store.runs import Run, list_runs
from pqmeter_store.store import Store
from pqmeter_store.vantages import Vantage, list_vantages


class LocalBackend:
    def __init__(self, store: Store) -> None:
        self._store = store

    def experiments(self, *, with_fields: bool = False) -> list[Experiment]:
        return list_experiments(self._store.engine, with_fields=with_fields)

    def report(self, experiment: str, options: ReportOptions) -> Report:
        return make_report(self._store.engine, experiment, options)

    def adoption(self, experiment: str, options: AdoptionOptions) -> Adoption:
        return make_adoption(self._store.engine, experiment, options)

    def store_lines(self, data: bytes, *, source: str, first_line: int = 1) -> Receipt:
        return store_lines(self._store, data, source=source, first_line=first_line)

    def store_records(self, records: pl.DataFrame) -> None:
        self._store.insert(records)

    def import_file(
        self, path: Path, options: ImportOptions, *, source: str, progress: Progress
    ) -> Imported:
        return import_file(self._store, path, options, source=source, progress=progress)

    def export(self, experiment: str, export_format: ExportFormat) -> Iterator[bytes]:
        return encode_records(record_pages(self._store.engine, experiment), export_format)

    def runs(self, experiment: str) -> list[Run]:
        return list_runs(self._store.engine, experiment)

    def delete(self, experiment: str, *, run: str | None, imported: str | None = None) -> Deleted:
        return delete_records(self._store.engine, experiment, run=run, imported=imported)

    def vantages(self, *, quiet_after_s: int) -> list[Vantage]:
        return list_vantages(self._store.engine, quiet_after_s=quiet_after_s)

    def dead_letters(self, *, limit: int) -> tuple[int, list[DeadLetter]]:
        engine = self._store.engine
        return count_dead_letters(engine), latest_dead_letters(engine, limit=limit)

    def replay_dead_letters(self) -> Receipt:
        return replay_dead_letters(self._store)
