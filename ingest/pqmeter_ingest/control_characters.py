"""Spells out the control characters in an export, which a terminal would obey, and back."""

import json

import polars as pl

from pqmeter_analysis.wording.spreadsheet import guarded, unguarded

# JSON escapes the other control characters by itself.
_BEYOND_JSON = [*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {chr(code): f"\\u{code:04x}" for code in _BEYOND_JSON}
_CONTROLS = rf"[\x00-\x08\x0b-\x1f{''.join(_ESCAPES)}]"
# `guarded` never puts its apostrophe before a quote, so this marks a cell that is a JSON string.
_MARK = "'\""


def harmless_json(text: pl.Expr) -> pl.Expr:
    """JSON with the same meaning, and no control character."""
    return text.str.replace_many(_ESCAPES)


def written_cells(texts: pl.Series) -> pl.Series:
    """Text as a CSV export holds it."""
    with_controls = texts.filter(texts.str.contains(_CONTROLS)).unique()
    spelled = pl.Series(["'" + json.dumps(text) for text in with_controls], dtype=pl.String)
    cells = texts.replace_strict(with_controls, spelled, default=None, return_dtype=pl.String)
    return cells.fill_null(pl.select(guarded(pl.lit(texts))).to_series())


def _unspelled(cell: str) -> str | None:
    try:
        return str(json.loads(cell[1:])).encode().decode()
    except ValueError:
        return None


def read_cells(cells: pl.Series) -> pl.Series:
    """Undoes `written_cells`. An empty cell is null."""
    spelled = cells.filter(cells.str.starts_with(_MARK)).unique()
    texts = pl.Series(map(_unspelled, spelled), dtype=pl.String)
    read = cells.replace_strict(spelled, texts, default=None, return_dtype=pl.String)
    return read.fill_null(pl.select(unguarded(pl.lit(cells.replace("", None)))).to_series())
