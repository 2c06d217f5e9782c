"""From a sheet to records with ids, and to the sentences that say how it was read."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pqmeter_ingest.files.options import ImportOptions
from pqmeter_ingest.files.refusals import nothing_read
from pqmeter_ingest.parse import Parsed
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.convert import Converter
from pqmeter_ingest.tables.identity import Fingerprint, spelling_of
from pqmeter_ingest.tables.mapping import Mapping, describe, plan
from pqmeter_ingest.tables.sheet import Sheet, Spool
from pqmeter_ingest.tables.summaries import names_a_summary


@dataclass(frozen=True)
class SheetRecords:
    """A whole sheet's records, which wait on disk. An export has no fingerprints."""

    sheet: Sheet
    spool: Spool
    experiment: str
    fingerprint: Fingerprint | None
    first_release_id: str | None
    """The id that release 0.1.0 gave the sheet's first record."""
    notes: list[str]

    def __iter__(self) -> Iterator[Parsed]:
        first = 0
        for records in self.spool:
            ids = self.fingerprint.ids(first=first) if self.fingerprint else pl.col("id")
            yield Parsed(records.with_columns(id=ids), ())
            first += records.height
        refused = sorted(self.sheet.refused, key=lambda letter: letter.line)
        yield Parsed(records.clear(), tuple(refused))


def _notes(sheet: Sheet, mappings: list[Mapping], converter: Converter) -> Iterator[str]:
    is_export = mappings[0].is_export
    if sheet.tool_columns is None:
        columns = "pqmeter records" if is_export else describe(mappings, sheet)
        yield f"Read {sheet.format}: {columns}."
    else:
        yield f"Read {sheet.format}."
    yield from sheet.notes
    for name in (sheet.names[number] for number in converter.units):
        if names_a_summary(name):
            yield (
                f"Warning: {shown(name)} looks like a summary of many connections, but each row "
                "counts as one. The report's percentiles and intervals are then those of the rows."
            )
    if converter.spelling.decimal == "comma":
        yield "Numbers were read with a decimal comma."
    if converter.marked_failures:
        yield f"Rows that an error or a flag marks as failures: {converter.marked_failures}."
    if converter.rows_without_timing:
        yield f"Rows skipped for having no timing: {converter.rows_without_timing}."
    if sheet.refused and not is_export:
        yield (
            "A corrected copy of this file would count as new measurements. Import just the "
            "corrected rows, or import the whole copy under another --experiment."
        )


def records_of(sheet: Sheet, options: ImportOptions) -> SheetRecords:
    if sheet.height == 0:
        raise nothing_read(sheet.refused, sheet.notes)
    mappings = plan(sheet, options)
    converter = Converter(sheet, mappings, options)
    spool, fingerprint, first_release = Spool(sheet.scratch), Fingerprint(), Fingerprint()
    experiment = None
    for converted in converter.batches():
        spool.append(converted.records)
        fingerprint.update(spelling := spelling_of(converted.identity))
        is_same = converted.first_identity is converted.identity
        first_release.update(spelling if is_same else spelling_of(converted.first_identity))
        experiment = experiment or converted.records["experiment"].first()
        sheet.progress("checking", spool.height)
    if spool.height == 0:
        raise nothing_read(sheet.refused, [])
    notes = list(_notes(sheet, mappings, converter))
    if mappings[0].is_export:
        return SheetRecords(sheet, spool, str(experiment), None, None, notes)
    return SheetRecords(sheet, spool, str(experiment), fingerprint, first_release.first_id, notes)
