"""Turns a table's rows into valid records, and sets aside the rows that cannot be."""

from collections.abc import Iterator

import polars as pl

from pqmeter_analysis.wording.spreadsheet import unguarded
from pqmeter_ingest.files.cells import Reading, Spelling, read_cell, trimmed
from pqmeter_ingest.files.mapping import LABEL, Mapping
from pqmeter_ingest.files.names import split_unit
from pqmeter_ingest.files.numbers import find_decimal_mark, lacks_unit
from pqmeter_ingest.files.options import FileError, ImportOptions, Unit
from pqmeter_ingest.files.table import Table, key
from pqmeter_ingest.pseudonyms import pseudonyms_of
from pqmeter_ingest.rules import DRAFT_SCHEMA, apply_rules
from pqmeter_ingest.strict_json import compact, shown
from pqmeter_store.record import FIELD_BY_NAME, VERSION

# Stands in until the whole file is read, since the real ids depend on all of it.
_NO_ID = "00000000-0000-0000-0000-000000000000"
_PHASES = ("connect_us", "handshake_us", "ttfb_us", "ttlb_us")


def _units(table: Table, columns: set[int], stated: Unit | None) -> dict[int, Unit | None]:
    named = {number: split_unit(table.names[number])[1] for number in sorted(columns)}
    if stated and named and all(unit not in (None, stated) for unit in named.values()):
        number, unit = next(iter(named.items()))
        raise FileError(
            f"the column {shown(table.names[number])} says {unit}, but --unit says {stated}; "
            "drop --unit, or rename the column"
        )
    return {number: unit or stated for number, unit in named.items()}


def _without_time_to_fail(mapping: Mapping) -> Iterator[pl.Expr]:
    """People write 0, or the time until it failed, for a failed connection. Read as a duration,
    that would pass for a success. So a phase keeps its time only if a later one shows none.
    """
    phases = [name for name in _PHASES if name in mapping.durations]
    answered = pl.col("outcome").is_in(["ok", "http"])
    for at, name in enumerate(phases):
        unreached = (pl.col(later).fill_null(0) == 0 for later in phases[at + 1 :])
        ended = (pl.col(name) > 0) & pl.any_horizontal(False, *unreached)
        yield pl.when(answered | ended).then(pl.col(name))


class Converter:
    """Converts the rows of one table. Refused rows go to the table's dead letters."""

    def __init__(self, table: Table, mappings: list[Mapping], options: ImportOptions) -> None:
        self._table = table
        self._mappings = mappings
        self._is_wide = options.layout == "wide"
        columns = {number for mapping in mappings for number in mapping.durations.values()}
        self.units = _units(table, columns, options.unit)
        decimal = options.decimal or (find_decimal_mark(table, columns) if columns else "point")
        self.spelling = Spelling(decimal, options.time_format)
        self.rows_without_timing = 0

    def batches(self) -> Iterator[pl.DataFrame]:
        """Valid records in the file's order. Only those of an export have their ids yet."""
        for chunk in self._table.chunks():
            cells = self._cleaned(chunk)
            self._require_units(cells)
            parts = [self._convert(cells, mapping) for mapping in self._mappings]
            yield pl.concat(parts).sort("row", maintain_order=True).drop("row")

    def _cleaned(self, chunk: pl.DataFrame) -> pl.DataFrame:
        mapping, cells = self._mappings[0], pl.exclude("line")
        if not mapping.is_export:
            chunk = chunk.with_columns(trimmed(cells))
            # Before anything else, so that not even a dead letter holds a client's name.
            clients = [chunk[key(number)] for number in mapping.columns.get("client", ())]
            chunk = chunk.with_columns(map(pseudonyms_of, clients))
        elif self._table.delimiter:
            chunk = chunk.with_columns(unguarded(cells.replace("", None)))
        return chunk.with_row_index("row")

    def _require_units(self, cells: pl.DataFrame) -> None:
        for number, unit in self.units.items():
            if unit is None and cells.select(lacks_unit(pl.col(key(number))).any()).item():
                raise FileError(
                    f"the unit of {shown(self._table.names[number])} is not stated; "
                    "add --unit s, ms, us or ns"
                )

    def _cell(self, mapping: Mapping, target: str) -> pl.Expr:
        if target in mapping.constants:
            return pl.repeat(mapping.constants[target], pl.len(), dtype=pl.String)
        first, *others = (pl.col(key(number)) for number in mapping.columns[target])
        if not others:
            return first
        joined = pl.concat_str([each.fill_null("") for each in (first, *others)], separator=",")
        return pl.when(pl.coalesce(first, *others).is_not_null()).then(joined)

    def _labels(self, mapping: Mapping, targets: list[str]) -> pl.Expr:
        own = self._cell(mapping, "labels") if mapping.has("labels") else pl.lit(None, pl.String)
        cells = {name.removeprefix(LABEL): self._cell(mapping, name) for name in targets}
        if not cells:
            return own
        if self.spelling.decimal == "comma":
            decimal = r"^(-?[0-9]+),([0-9]+)$"
            cells = {name: cell.str.replace(decimal, "${1}.${2}") for name, cell in cells.items()}
        numbered = pl.struct(cell.alias(key(n)) for n, cell in enumerate(cells.values()))
        added = numbered.struct.rename_fields(list(cells)).struct.json_encode()
        return pl.coalesce(own.str.replace(r"\}\s*$", ",") + added.str.slice(1), added)

    def _convert(self, cells: pl.DataFrame, mapping: Mapping) -> pl.DataFrame:
        targets = list(mapping.columns | mapping.constants)
        units = {name: self.units[number] for name, number in mapping.durations.items()}
        readings = {
            name: read_cell(field, self._cell(mapping, name), self.spelling, units.get(name))
            for name in targets
            if (field := FIELD_BY_NAME.get(name))
        }
        cells = self._with_timing(cells, mapping, readings)
        values = {
            "v": pl.lit(VERSION),
            "id": pl.lit(_NO_ID),
            "outcome": pl.lit("ok"),
            "origin": pl.lit(None if mapping.is_export else "imported"),
            **{name: reading.value for name, reading in readings.items()},
            "labels": self._labels(mapping, [name for name in targets if name.startswith(LABEL)]),
        }
        if "error" in readings and "outcome" not in readings:
            timed = pl.any_horizontal(readings[name].text.is_not_null() for name in units)
            values["outcome"] = pl.when(timed).then(pl.lit("ok")).otherwise(pl.lit("other"))
        drafts = cells.lazy().with_columns(
            values.get(name, pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in DRAFT_SCHEMA.items()
        )
        rows = drafts.collect()
        records, reasons = apply_rules(rows.select(DRAFT_SCHEMA.names()))
        valid = rows["row"].filter(~pl.int_range(rows.height, eager=True).is_in(list(reasons)))
        reasons |= self._unreadable(rows, mapping, readings)
        refused = self._refuse(cells, mapping, reasons)
        if not mapping.is_export:
            records = records.with_columns(_without_time_to_fail(mapping))
        return records.with_columns(row=valid).filter(~pl.col("row").is_in(refused))

    def _with_timing(
        self, cells: pl.DataFrame, mapping: Mapping, readings: dict[str, Reading]
    ) -> pl.DataFrame:
        if mapping.is_export:
            return cells
        telling = [*mapping.durations, *({"outcome", "error"} & mapping.columns.keys())]
        kept = cells.filter(
            pl.any_horizontal(readings[name].text.is_not_null() for name in telling)
        )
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
                column = shown(self._table.names[mapping.columns[name][0]])
                reasons[position] = f"{shown(text)} in column {column} is not {reading.expects}"
        return reasons

    def _refuse(self, cells: pl.DataFrame, mapping: Mapping, reasons: dict[int, str]) -> list[int]:
        others = self.units.keys() - mapping.durations.values()
        names = {key(n): name for n, name in enumerate(self._table.names) if n not in others}
        positions = sorted(reasons)
        refused = cells[positions]
        for position, row in zip(positions, refused.iter_rows(named=True), strict=True):
            data = compact({name: row[column] for column, name in names.items()})
            self._table.refuse(data, line=row["line"], reason=reasons[position])
        return refused["row"].to_list()
