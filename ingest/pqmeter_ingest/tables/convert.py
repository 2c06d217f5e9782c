"""Turns a table's rows into valid records, and sets aside the rows that cannot be."""

from collections.abc import Iterator

import polars as pl

from pqmeter_ingest.control_characters import read_cells
from pqmeter_ingest.files.options import FileError, ImportOptions, Unit
from pqmeter_ingest.labels import with_labels
from pqmeter_ingest.pseudonyms import pseudonyms_of
from pqmeter_ingest.rules import DRAFT_SCHEMA, apply_rules, composed
from pqmeter_ingest.strict_json import compact, shown
from pqmeter_ingest.tables.cells import Reading, Spelling, read_cell, trimmed
from pqmeter_ingest.tables.failures import marked_failures
from pqmeter_ingest.tables.fit import misfit
from pqmeter_ingest.tables.mapping import LABEL, Mapping
from pqmeter_ingest.tables.names import split_unit
from pqmeter_ingest.tables.numbers import find_decimal_mark, lacks_unit
from pqmeter_ingest.tables.sheet import Sheet, key
from pqmeter_store.record import FIELD_BY_NAME, PHASES, SCHEMA, VERSION

# Stands in until the whole file is read, since the real ids depend on all of it.
_NO_ID = "00000000-0000-0000-0000-000000000000"


def _covered_by_flag(named: dict[str, Unit | None], mapping: Mapping, flag_unit: Unit) -> set[str]:
    """The durations whose unit --unit gives. A column that only has a field's name, such as `rtt`
    beside the timings, is often in another unit."""
    if chosen := mapping.from_flags & named.keys():
        return set(chosen)
    unnamed = {name for name, unit in named.items() if unit is None}
    if unnamed & set(PHASES) or len(unnamed) > 1 or flag_unit in named.values():
        return unnamed & set(PHASES)
    return unnamed


def _units(sheet: Sheet, mappings: list[Mapping], flag_unit: Unit | None) -> dict[int, Unit | None]:
    units: dict[int, Unit | None] = {}
    named: dict[int, Unit | None] = {}
    for mapping in mappings:
        own = {name: split_unit(sheet.names[n])[1] for name, n in mapping.durations.items()}
        covered = _covered_by_flag(own, mapping, flag_unit) if flag_unit else set()
        for name, number in mapping.durations.items():
            named[number] = own[name]
            units[number] = own[name] or (flag_unit if name in covered else None)
    if flag_unit and named and all(unit not in (None, flag_unit) for unit in named.values()):
        number = min(named)
        raise FileError(
            f"the column {shown(sheet.names[number])} says {named[number]}, but --unit says "
            f"{flag_unit}; drop --unit, or rename the column"
        )
    return dict(sorted(units.items()))


def _without_time_to_fail(mapping: Mapping) -> Iterator[pl.Expr]:
    """People write 0, or the time until it failed, for a failed connection. Read as a duration,
    that would pass for a success. So a phase keeps its time only if a later one shows none.
    """
    phases = [name for name in PHASES if name in mapping.durations]
    answered = pl.col("outcome").is_in(["ok", "http"])
    for at, name in enumerate(phases):
        unreached = (pl.col(later).fill_null(0) == 0 for later in phases[at + 1 :])
        ended = (pl.col(name) > 0) & pl.any_horizontal(False, *unreached)
        yield pl.when(answered | ended).then(pl.col(name))


class Converter:
    """Converts the rows of one sheet. Refused rows go to the sheet's dead letters."""

    def __init__(self, sheet: Sheet, mappings: list[Mapping], options: ImportOptions) -> None:
        self._sheet = sheet
        self._mappings = mappings
        self._options = options
        self._is_wide = options.layout == "wide"
        self.units = _units(sheet, mappings, options.unit)
        columns = set(self.units)
        decimal = options.decimal or (find_decimal_mark(sheet, columns) if columns else "point")
        if sheet.is_from_tool:
            decimal = "point"
        self.spelling = Spelling(decimal, options.time_format)
        self.rows_without_timing = 0
        self.marked_failures = 0
        self.zero_handshakes = 0

    def batches(self) -> Iterator[pl.DataFrame]:
        """Valid records, in the file's order. Only those of an export have their ids yet."""
        for chunk in self._sheet.chunks():
            cells = self._cleaned(chunk)
            self._require_units(cells)
            parts = [self._convert(cells, mapping) for mapping in self._mappings]
            yield self._converted(pl.concat(parts).sort("row", maintain_order=True))

    def _converted(self, rows: pl.DataFrame) -> pl.DataFrame:
        mapping = self._mappings[0]
        if mapping.is_export:
            return rows.select(SCHEMA.names())
        is_marked = pl.col("failure").is_not_null() & (pl.col("outcome") == "ok")
        self.marked_failures += rows.select(is_marked.sum()).item()
        rows = self._without_zeros(rows.with_columns(outcome=pl.coalesce("failure", "outcome")))
        return rows.with_columns(_without_time_to_fail(mapping)).select(SCHEMA.names())

    def _without_zeros(self, rows: pl.DataFrame) -> pl.DataFrame:
        """No handshake takes no time. Tools write 0 for one that failed or was not needed."""
        is_zero = ((pl.col("handshake_us") == 0) & (pl.col("outcome") == "ok")).fill_null(False)
        self.zero_handshakes += rows.select(is_zero.sum()).item()
        went_on = (pl.col("ttfb_us") > 0).fill_null(False) | self._mappings[0].has("outcome")
        return rows.with_columns(
            outcome=pl.when(is_zero & ~went_on).then(pl.lit("other")).otherwise("outcome"),
            handshake_us=pl.when(~is_zero).then("handshake_us"),
        )

    def _cleaned(self, chunk: pl.DataFrame) -> pl.DataFrame:
        mapping, cells = self._mappings[0], pl.exclude("line")
        if not mapping.is_export:
            chunk = chunk.with_columns(trimmed(cells))
            # Before anything else, so that not even a dead letter holds a client's name.
            for number in set(mapping.columns.get("client", ())):
                chunk = chunk.with_columns(pseudonyms_of(composed(chunk[key(number)])))
        elif self._sheet.delimiter:
            chunk = chunk.with_columns(map(read_cells, chunk.select(cells)))
        return chunk.with_row_index("row")

    def _require_units(self, cells: pl.DataFrame) -> None:
        for number, unit in self.units.items():
            if unit is None and cells.select(lacks_unit(pl.col(key(number))).any()).item():
                raise FileError(self._unit_question(number))

    def _unit_question(self, number: int) -> str:
        name = self._sheet.names[number]
        if self._options.unit is None:
            return f"the unit of {shown(name)} is not stated; add --unit s, ms, us or ns"
        field = next(each for each, n in self._mappings[0].durations.items() if n == number)
        field = field.removesuffix("_us")
        return (
            f"the unit of {shown(name)} is not stated, and --unit covers only the mapped columns; "
            f"add --map {field}={name} if it is in {self._options.unit} too, put its unit in its "
            f"name (as in {field}_us), or keep it as text with --map {LABEL}{field}_text={name}"
        )

    def _cell(self, mapping: Mapping, target: str) -> pl.Expr:
        if target in mapping.constants:
            return pl.repeat(mapping.constants[target], pl.len(), dtype=pl.String)
        if target not in mapping.columns:
            return pl.lit(None, pl.String)
        first, *others = (pl.col(key(number)) for number in mapping.columns[target])
        if not others:
            return first
        joined = pl.concat_str([each.fill_null("") for each in (first, *others)], separator=",")
        return pl.when(pl.coalesce(first, *others).is_not_null()).then(joined)

    def _field_cell(self, mapping: Mapping, name: str) -> pl.Expr:
        cell = self._cell(mapping, name)
        if name in mapping.partly_labels:
            return pl.when(~misfit(FIELD_BY_NAME[name], cell)).then(cell)
        return cell

    def _labels(self, mapping: Mapping) -> pl.Expr:
        cells = {
            target.removeprefix(LABEL): self._cell(mapping, target)
            for target in mapping.columns | mapping.constants
            if target.startswith(LABEL)
        }
        for name in sorted(mapping.partly_labels - cells.keys()):
            cell = self._cell(mapping, name)
            cells[name] = pl.when(misfit(FIELD_BY_NAME[name], cell)).then(cell)
        if self.spelling.decimal == "comma":
            decimal = r"^(-?[0-9]+),([0-9]+)$"
            cells = {name: cell.str.replace(decimal, "${1}.${2}") for name, cell in cells.items()}
        return with_labels(self._cell(mapping, "labels"), cells)

    def _convert(self, cells: pl.DataFrame, mapping: Mapping) -> pl.DataFrame:
        units = {name: self.units[number] for name, number in mapping.durations.items()}
        readings = {
            name: read_cell(field, self._field_cell(mapping, name), self.spelling, units.get(name))
            for name in mapping.columns | mapping.constants
            if (field := FIELD_BY_NAME.get(name))
        }
        cells = self._with_timing(cells, mapping, readings)
        values = {
            "v": pl.lit(VERSION),
            "id": pl.lit(_NO_ID),
            "outcome": pl.lit("ok"),
            "origin": pl.lit(None if mapping.is_export else "imported"),
            **{name: reading.value for name, reading in readings.items()},
            "labels": self._labels(mapping),
        }
        if "error" in readings and "outcome" not in readings and units:
            timed = pl.any_horizontal(readings[name].text.is_not_null() for name in units)
            values["outcome"] = pl.when(timed).then(pl.lit("ok")).otherwise(pl.lit("other"))
        drafts = cells.lazy().with_columns(
            values.get(name, pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in DRAFT_SCHEMA.items()
        )
        rows = drafts.collect()
        records, reasons = apply_rules(rows.select(DRAFT_SCHEMA.names()))
        valid = rows.filter(~pl.int_range(rows.height, eager=True).is_in(list(reasons)))
        reasons |= self._unreadable(rows, mapping, readings)
        refused = self._refuse(cells, mapping, reasons)
        return records.hstack(valid["row", "failure"]).filter(~pl.col("row").is_in(refused))

    def _with_timing(
        self, cells: pl.DataFrame, mapping: Mapping, readings: dict[str, Reading]
    ) -> pl.DataFrame:
        """The rows that stand for a connection: they have a time, or say that there is none."""
        nothing = pl.lit(None, pl.String)
        if mapping.is_export:
            return cells.with_columns(failure=nothing)
        telling = [*mapping.durations, *({"outcome", "error"} & mapping.columns.keys())]
        timed = [readings[name].text.is_not_null() for name in telling]
        is_timed = pl.any_horizontal(timed) if mapping.durations else pl.lit(True)
        kept = cells.with_columns(
            failure=nothing if self._is_wide else marked_failures(cells, mapping),
        ).filter(is_timed | pl.col("failure").is_not_null())
        if not self._is_wide:
            self.rows_without_timing += cells.height - kept.height
        return kept

    def _unreadable(
        self, rows: pl.DataFrame, mapping: Mapping, readings: dict[str, Reading]
    ) -> dict[int, str]:
        reasons = {}
        numbered = rows.with_row_index("position")
        for name, reading in readings.items():
            bad = numbered.select("position", name, text=reading.text).filter(
                pl.col("text").is_not_null() & pl.col(name).is_null()
            )
            for position, _, text in bad.iter_rows():
                if name in mapping.constants:
                    raise FileError(f"--set {name}: {shown(text)} is not {reading.expects}")
                column = shown(self._sheet.names[mapping.columns[name][0]])
                reasons[position] = f"{shown(text)} in column {column} is not {reading.expects}"
        return reasons

    def _refuse(self, cells: pl.DataFrame, mapping: Mapping, reasons: dict[int, str]) -> list[int]:
        others = self.units.keys() - mapping.durations.values()
        names = {
            key(n): name
            for n, name in enumerate(self._sheet.names)
            if n not in others | self._sheet.spare
        }
        positions = sorted(reasons)
        refused = cells[positions]
        for position, row in zip(positions, refused.iter_rows(named=True), strict=True):
            data = compact({name: row[column] for column, name in names.items()})
            self._sheet.refuse(data, line=row["line"], reason=reasons[position])
        return refused["row"].to_list()
