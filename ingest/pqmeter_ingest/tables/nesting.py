"""Flattens nested JSON, so that `a.b.c` names a value at any depth, inside arrays too."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.strict_json import shown

Row = dict[str, Any]
"""Values by their dotted names. An array that was not opened is one value."""

_MOST_DEPTH = 32


def _holds_objects(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def flattened(members: Mapping[str, Any], prefix: str = "") -> Row:
    """
    >>> flattened({"a": {"b": {"c": 1}}, "d": [2]})
    {'a.b.c': 1, 'd': [2]}
    """
    row: Row = {}
    for name, value in members.items():
        if isinstance(value, dict) and prefix.count(".") < _MOST_DEPTH:
            row |= flattened(value, f"{prefix}{name}.")
        else:
            row[prefix + name] = value
    return row


def names_in(members: Mapping[str, Any], prefix: str = "") -> dict[str, tuple[str, ...]]:
    """Every dotted name, with the arrays of objects that must be opened to reach it."""
    names: dict[str, tuple[str, ...]] = {}
    for name, value in flattened(members, prefix).items():
        if not _holds_objects(value) or name.count(".") >= _MOST_DEPTH:
            names[name] = ()
            continue
        for item in value[:1000]:
            if isinstance(item, dict):
                names |= {n: (name, *way) for n, way in names_in(item, f"{name}.").items()}
    return names


def one_way(ways: Collection[tuple[str, ...]]) -> tuple[str, ...]:
    """The longest of these chains of arrays, if all the others lie along it."""
    longest = max(ways, key=len, default=())
    for way in ways:
        if way != longest[: len(way)]:
            raise FileError(
                f"{shown(way[-1])} and {shown(longest[-1])} are separate arrays, and their "
                "entries cannot be paired; take all columns from one of them, with --map"
            )
    return longest


def rows_in(members: Mapping[str, Any], way: tuple[str, ...], prefix: str = "") -> Iterator[Row]:
    """A row for each entry of the innermost array, with the values around it.

    >>> list(rows_in({"at": 1, "runs": [{"ms": 2}, {"ms": 3}]}, ("runs",)))
    [{'at': 1, 'runs.ms': 2}, {'at': 1, 'runs.ms': 3}]
    """
    row = flattened(members, prefix)
    if not way or way[0] not in row:
        yield row
        return
    entries = row.pop(way[0])
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            yield from (row | inner for inner in rows_in(entry, way[1:], f"{way[0]}."))
