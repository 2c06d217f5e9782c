"""Makes sure that every value in a line has its field's JSON type, before Polars reads it.

Polars turns a number into a string, drops a key that it does not know and keeps the first of two
equal keys, all silently. So it is given only *plain* lines: known fields, each once, each of the
right type, with the labels as one string. msgspec checks and writes the ordinary ones.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta

from pqmeter_ingest.labels import label_text
from pqmeter_ingest.strict_json import Invalid, compact, read_object, shown
from pqmeter_store.record import FIELD_BY_NAME, MAX_COUNT, MAX_LINE_BYTES, VERSION, Field, Kind

_TEXT = str, "a string"
_NUMBER = Annotated[float, Meta(gt=-1e18, lt=1e18)], "a number, without quotes"
_TYPES: dict[Kind, tuple[Any, str]] = {
    "text": _TEXT,
    "uuid": _TEXT,
    "time": _TEXT,
    "count": (Annotated[int, Meta(ge=0, le=MAX_COUNT)], f"a whole number from 0 to {MAX_COUNT}"),
    "duration": _NUMBER,
    "share": _NUMBER,
    "flag": (bool, "true or false"),
    "labels": (dict, "an object of strings"),
}
_ORDINARY: dict[str, Any] = {name: _TYPES[f.kind][0] for name, f in FIELD_BY_NAME.items()}
_ORDINARY |= {"v": Literal[VERSION], "labels": dict[str, str]}
_decode = msgspec.json.Decoder(
    msgspec.defstruct(
        "Line",
        [(name, kind | None, UNSET) for name, kind in _ORDINARY.items()],
        forbid_unknown_fields=True,
        gc=False,
    )
).decode
_encode = msgspec.json.Encoder().encode


def ordinary(line: bytes) -> bytes | None:
    """The plain form of a line in which nothing needs mending, or else None."""
    if len(line) > MAX_LINE_BYTES:
        return None
    try:
        record: Any = _decode(line)
    except (msgspec.DecodeError, UnicodeError):
        return None
    # msgspec keeps the last of two equal keys. The other one then shows as missing quotes.
    quotes = line.count(b'"')
    if isinstance(record.labels, dict):
        record.labels = _encode(record.labels).decode()
        quotes += 2
    plain = _encode(record)
    return plain if plain.count(b'"') == quotes else None


def _typed(field: Field, value: Any) -> Any:
    kind, expected = _TYPES[field.kind]
    is_whole = field.kind == "count" and isinstance(value, float) and value.is_integer()
    try:
        return msgspec.convert(int(value) if is_whole else value, kind)
    except msgspec.ValidationError:
        raise Invalid(f'"{field.name}" is {shown(value)}, but must be {expected}') from None


def _rewritten(line: bytes) -> bytes:
    """A line that msgspec did not take: mended if it can be, or else refused in plain words."""
    size = len(line.rstrip(b"\r\n"))
    if size > MAX_LINE_BYTES:
        raise Invalid(f"the line's {size} bytes are over the limit of {MAX_LINE_BYTES}")
    members = read_object(line)
    version = members.get("v")
    if type(version) is int and version > VERSION:
        raise Invalid(
            f"record version {shown(version)} is newer than this program's ({VERSION}); "
            "upgrade pqmeter, then replay the dead letters"
        )
    known: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for name, value in members.items():
        if value is None:
            continue
        if field := FIELD_BY_NAME.get(name):
            known[name] = _typed(field, value)
        else:
            unknown[name] = value
    labels = known.get("labels", {})
    for name in unknown.keys() & labels.keys():
        if label_text(unknown[name]) != label_text(labels[name]):
            raise Invalid(f"{shown(name)} is both a field and a label, with two values; keep one")
    known["labels"] = compact(labels | unknown)
    return compact(known).encode()


def make_plain(line: bytes) -> bytes:
    """The line as a plain one, its unknown fields moved into its labels. Raises `Invalid`."""
    return ordinary(line) or _rewritten(line)
