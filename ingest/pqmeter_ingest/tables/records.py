"""From a sheet to records with ids, and to the sentences that say how it was read."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pqmeter_ingest.files.options import ImportOptions
from pqmeter_ingest.files.refusals import nothing_read
from pqmeter_ingest.parse import Parsed
from pqmeter_ingest.tables.convert import Converter
from pqmeter_ingest.tables.identity import Fingerprint
from pqmeter_ingest.tables.mapping import Mapping, describe, plan
from pqmeter_ingest.tables.sheet import Sheet, Spool


@dataclass(frozen=True)
class SheetRecords:
    """A whole sheet's records, which wait on disk. An export has no fingerprint."""

    sheet: Sheet
    spool: Spool
    fingerprint: Fingerprint | None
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
    if not sheet.is_from_tool:
        columns = "pqmeter records" if is_export else describe(mappings, sheet)
        yield f"Read {sheet.format}: {columns}."
    else:
        yield f"Read {sheet.format}."
    yield from sheet.notes
    if converter.spelling.decimal == "comma":
        yield "Numbers were read with a decimal comma."
    if converter.marked_failures:
        yield f"Rows that an error or a flag marks as failures: {converter.marked_failures}."
    if converter.rows_without_timing:
        yield f"Rows skipped for having no timing: {converter.rows_without_timing}."
    if converter.zero_handshakes:
        yield f"Handshakes of 0, which are no successful handshakes: {converter.zero_handshakes}."


def records_of(sheet: Sheet, options: ImportOptions) -> SheetRecords:
    if sheet.height == 0:
        raise nothing_read(sheet.refused, sheet.notes)
    mappings = plan(sheet, options)
    converter = Converter(sheet, mappings, options)
    spool, fingerprint = Spool(sheet.scratch), None if mappings[0].is_export else Fingerprint()
    for records in converter.batches():
        spool.append(records)
        if fingerprint:
            fingerprint.update(records)
        sheet.progress("checking", spool.height)
    if spool.height == 0:
        raise nothing_read(sheet.refused, [])
    return SheetRecords(sheet, spool, fingerprint, list(_notes(sheet, mappings, converter)))
