"""Keeps text from running as a formula when a CSV file is opened."""

import polars as pl


def guarded(text: pl.Expr) -> pl.Expr:
    """Text with an apostrophe before it where a spreadsheet would see a formula, or nothing."""
    return text.str.replace(r"^([=+\-@'\s]|$)", "'${1}")


def unguarded(text: pl.Expr) -> pl.Expr:
    """Undoes `guarded`."""
    return text.str.strip_prefix("'")
