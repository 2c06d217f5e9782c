"""Finds the failures in a table that has no `outcome` column, but marks them in another way."""

import polars as pl

from pqmeter_ingest.outcomes import outcomes_of
from pqmeter_ingest.tables.cells import FLAGS, MISSING, OUTCOME_WORDS
from pqmeter_ingest.tables.mapping import LABEL, Mapping
from pqmeter_ingest.tables.names import folded
from pqmeter_ingest.tables.sheet import key

_SUCCESS_FLAGS = ("success", "successful", "succeeded", "is_success", "ok", "established")
_FAILURE_FLAGS = ("failed", "failure", "is_failed", "is_error")
_EXIT_CODES = ("exit_code", "exit_codes", "exitcode", "exit_status", "returncode", "return_code")
_VERDICTS = ("status", "result")
_MESSAGES = ("err", "error_message", "error_msg", "errmsg", "errormsg", "exception")
_NO_ERROR = [
    *(word.lower() for word in MISSING),
    *(word for word, flag in FLAGS.items() if not flag),
    *(word for word, outcome in OUTCOME_WORDS.items() if outcome == "ok" and word != "true"),
    *("-", "--", "n/a", "nil", "<nil>", "no error", "noerror", "[]", "{}", "undefined"),
]


def marks_failures(name: str) -> bool:
    """Whether a column of this name tells which rows failed."""
    known = (*_SUCCESS_FLAGS, *_FAILURE_FLAGS, *_EXIT_CODES, *_VERDICTS, *_MESSAGES)
    return folded(name) in (*known, "outcome", "error")


def _by_message(cells: pl.Series) -> pl.Series:
    # A fraction in a column named "error" is a measurement's uncertainty.
    is_error = ~cells.str.to_lowercase().is_in(_NO_ERROR) & ~cells.str.contains(r"^±?\d*[.,]\d+$")
    return outcomes_of(pl.select(pl.when(is_error).then(cells)).to_series())


def _by_label(name: str, cells: pl.Series) -> pl.Expr | pl.Series | None:
    words = cells.str.to_lowercase()
    if name in _MESSAGES:
        return _by_message(cells)
    if name in (*_SUCCESS_FLAGS, *_FAILURE_FLAGS):
        failing = [word for word, flag in FLAGS.items() if flag == (name in _FAILURE_FLAGS)]
        return pl.when(words.is_in(failing)).then(pl.lit("other"))
    if name in _EXIT_CODES:
        return pl.when(cells.cast(pl.Float64, strict=False) != 0).then(pl.lit("other"))
    if name in _VERDICTS:
        unclear = ("ok", "local", "http", "dns", "closed")
        failures = {word: each for word, each in OUTCOME_WORDS.items() if each not in unclear}
        return words.replace_strict(failures, default=None, return_dtype=pl.String)
    return None


def marked_failures(cells: pl.DataFrame, mapping: Mapping) -> pl.Expr:
    """The outcome of each row that an error's text or a flag marks as failed, and else null."""
    marks: list[pl.Expr | pl.Series | None] = []
    if not mapping.has("outcome"):
        if "error" in mapping.columns:
            marks.append(_by_message(cells[key(mapping.columns["error"][0])]))
        marks += [
            _by_label(folded(target.removeprefix(LABEL)), cells[key(numbers[0])])
            for target, numbers in mapping.columns.items()
            if target.startswith(LABEL) and target not in mapping.from_flags
        ]
    return pl.coalesce(*(mark for mark in marks if mark is not None), pl.lit(None, pl.String))
