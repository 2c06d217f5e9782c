"""Takes the values out of a log's lines, each of which is a JSON object or has NAME=VALUE pairs."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from pqmeter_ingest.labels import label_text
from pqmeter_ingest.strict_json import Invalid, compact, read_object

Keys = Mapping[str, Sequence[str]]
"""For each value that we need, the names that it may have in the log."""

_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cA-C][0-9a-fA-F]{3})*"'
_MEMBER = rf" *{_TEXT} *: *(?:{_TEXT}|(?:0|[1-9][0-9]{{0,14}})(?:\.[0-9]+)?|true|false|null) *"
# Polars reads such an object without fault. Any other line is read in Python first.
_FLAT_OBJECT = rf"^\{{{_MEMBER}(?:,{_MEMBER})*\}}$"
_PAIR = re.compile(r'(?<![^\s,;])([A-Za-z_][\w.]*)=(?:"((?:[^"\\]|\\.)*)"|([^\s,;]*))')


def has_key(head: bytes, *names: str) -> bool:
    """Whether a log's first lines have one of these names."""
    choice = "|".join(names).encode()
    return bool(re.search(rb'"(?:%b)\\?" ?:|(?:^|\s)(?:%b)=' % (choice, choice), head, re.M))


def _flattened(line: str, wanted: set[str]) -> str | Invalid:
    # Syslog, journald and Kubernetes put words of their own before the line.
    start = re.search(r'\{\s*"', line)
    try:
        if start:
            # nginx's default escaping writes \x22, which JSON does not have.
            members = read_object(line[start.start() :].replace("\\x", "\\u00").encode())
        else:
            members = {name: quoted or bare for name, quoted, bare in _PAIR.findall(line)}
    except Invalid as error:
        return error
    if isinstance(inner := members.get("log"), str) and not wanted & members.keys() - {"time"}:
        return _flattened(inner, wanted)  # as Docker wraps it
    return compact({k: label_text(v) for k, v in members.items() if k in wanted and v is not None})


def values_of(lines: pl.Series, keys: Keys) -> pl.DataFrame:
    """A text column for each of `keys`, and the column `unreadable` with the reason, or null."""
    wanted = {name for names in keys.values() for name in names}
    is_bare = lines.str.starts_with("{").all()
    objects = lines.clone() if is_bare else lines.str.replace(r'^[^{"=]*\{', "{")
    is_wrapped = objects.str.starts_with('{"log":')
    others = (is_wrapped | ~objects.str.contains(_FLAT_OBJECT)).arg_true()
    read = [_flattened(line, wanted) for line in lines.gather(others)]
    reasons = pl.repeat(None, len(lines), dtype=pl.String, eager=True)
    if read:
        objects = objects.scatter(
            others, [each if isinstance(each, str) else "{}" for each in read]
        )
        texts = [None if isinstance(each, str) else str(each) for each in read]
        reasons = reasons.scatter(others, pl.Series(texts, dtype=pl.String))
    content = objects.str.join("\n").cast(pl.Binary).item()
    members = pl.read_ndjson(content, schema=dict.fromkeys(sorted(wanted), pl.String))
    if members.height != len(lines):
        raise AssertionError(f"Polars read {members.height} rows from {len(lines)} lines")
    values = (pl.coalesce(*names).alias(name) for name, names in keys.items())
    return members.select(values).with_columns(unreadable=reasons)
