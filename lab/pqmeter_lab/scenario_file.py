"""Reads a scenario's TOML, and checks every key and value in it."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import resources
from itertools import takewhile
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    create_model,
)

from pqmeter_lab.keys import (
    CHAIN_KEYS,
    FLAG_KEYS,
    LINK_KEYS,
    POPULATION_KEYS,
    RANGE,
    SEED,
    TRAFFIC_KEYS,
    WEIGHT,
    Key,
    ScenarioError,
    choice,
)
from pqmeter_probes.programs import ProgramUsageError
from pqmeter_probes.text_files import read_text

Settings = dict[str, Any]
"""A checked table. It holds tables, and tuples of texts: a tuple of several is a sweep."""


def _as_texts(items: list[str | bool | int | float]) -> tuple[str, ...]:
    return tuple(
        str(item).lower() if isinstance(item, bool) else str(item).strip() for item in items
    )


def _printable(texts: tuple[str, ...]) -> tuple[str, ...]:
    if not all(text.isprintable() for text in texts):
        raise ValueError("holds a control character; take it out")
    return texts


def _check_values(key: Key, texts: tuple[str, ...]) -> tuple[str, ...]:
    if not texts:
        raise ValueError("is an empty list; give it a value, or leave it out")
    if len(texts) > 1 and not key.sweeps:
        raise ValueError("cannot be swept; give it one value")
    seen = []
    for text in texts:
        is_range = key.ranges and len(texts) == 1
        try:
            ends = [key.read(end) for end in (text.split(RANGE, 1) if is_range else [text])]
        except ValueError as error:
            raise ValueError(f'is "{text}", but {error}') from None
        if ends != sorted(ends):
            raise ValueError(f'is "{text}", but a range must start at its low end')
        if ends in seen:
            raise ValueError(f'has the value "{text}" twice; keep one')
        seen.append(ends)
    return texts


_Prose = Annotated[
    list[str | bool | int | float],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    AfterValidator(_as_texts),
]
_Texts = Annotated[_Prose, AfterValidator(_printable)]
"""Texts that belong together, and are not a sweep."""


def _values(key: Key, kind: Any = _Texts) -> Any:
    return Annotated[kind, AfterValidator(partial(_check_values, key))]


def _table(keys: Mapping[str, Key], **others: Any) -> Any:
    """A model in which every key may be left out, and no other is allowed."""
    kinds = {name: _values(key) for name, key in keys.items()} | others
    fields: dict[str, Any] = {name: (kind, None) for name, kind in kinds.items()}
    return create_model("Settings", __config__=ConfigDict(extra="forbid"), **fields)


def _by_name(table: Any) -> Any:
    return GenericAlias(dict, (str, table))


_TEXT = Key(str, "TEXT", "", sweeps=False)
_METRIC = choice("handshake", "connect", "ttfb", "ttlb", help="", sweeps=False)
_KEYS = {**POPULATION_KEYS, **TRAFFIC_KEYS, "seed": SEED}
_TABLES = {
    "arms": _Texts,
    "link": _table(LINK_KEYS),
    "links": _by_name(_table({**LINK_KEYS, **POPULATION_KEYS, "weight": WEIGHT})),
    "chains": _by_name(_table(CHAIN_KEYS, intermediates=_Texts)),
    "report": _table({"metric": _METRIC, "budget": _TEXT}, percentiles=_Texts),
}
_OF_A_PART = {**_TABLES, "description": _values(_TEXT, _Prose), "quick": _table(_KEYS, **_TABLES)}
_SCENARIO: type[BaseModel] = _table(
    {**_KEYS, "experiment": _TEXT}, **_OF_A_PART, parts=_by_name(_table(_KEYS, **_OF_A_PART))
)

_BUILT_IN = resources.files("pqmeter_lab") / "scenarios"


def built_in_names() -> list[str]:
    files = (file.name for file in _BUILT_IN.iterdir())
    return sorted(name.removesuffix(".toml") for name in files if name.endswith(".toml"))


def scenario_text(source: str) -> str:
    """The text of a built-in scenario, given its name, or of a file."""
    if source in built_in_names():
        return (_BUILT_IN / f"{source}.toml").read_text(encoding="utf-8")
    try:
        return read_text(source)
    except OSError as error:
        raise ScenarioError(
            f"{source}: {error.strerror}; give a TOML file, or one of {', '.join(built_in_names())}"
        ) from None
    except ProgramUsageError as error:
        raise ScenarioError(str(error)) from None


def read_scenario(source: str) -> Settings:
    settings = parse_scenario(scenario_text(source), source=source)
    _anchor(settings, Path(source).parent)
    return settings


def _anchor(table: Settings, folder: Path) -> None:
    """A chain's file is found from the scenario's folder, wherever the command runs."""
    for name, value in table.items():
        if isinstance(value, dict):
            _anchor(value, folder)
        elif name == "from":
            table[name] = (str(folder / value[0]),)


def parse_scenario(text: str, *, source: str) -> Settings:
    try:
        checked = _SCENARIO.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise ScenarioError(f"{source} is not TOML: {error}{_faulty_line(error, text)}") from None
    except ValidationError as error:
        raise ScenarioError(f"{source}: {_complaint(error.errors()[0])}") from None
    if not checked.model_fields_set:
        raise ScenarioError(f"{source} is empty; `pqmeter lab ttlb --show` prints an example")
    settings: Settings = _as_settings(checked)
    return settings


def _as_settings(value: Any) -> Any:
    if isinstance(value, BaseModel):
        value = {name: each for name, each in value if name in value.model_fields_set}
    if isinstance(value, dict):
        return {name: _as_settings(each) for name, each in value.items()}
    return value


def _faulty_line(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The line, with invisible and typographic characters spelled out."""
    place = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1][:200] if place else ""
    is_bare = re.search(r"=[\s\[]*[\d.]+ ?[A-Za-z%]", line)
    return f", in {line!a}" * bool(line) + "; a value with a unit takes quotes" * bool(is_bare)


def read_flags(flags: Mapping[str, tuple[str, ...]]) -> Settings:
    """The table that flags stand for. A flag that is given several times is a sweep."""
    table: Settings = {}
    for name, texts in flags.items():
        if not texts:
            continue
        place = table.setdefault("link", {}) if name in LINK_KEYS else table
        kind = _Texts if name == "arms" else _values(FLAG_KEYS[name])
        try:
            place[name] = TypeAdapter(kind).validate_python(list(texts))
        except ValidationError as error:
            flag = "--arm" if name == "arms" else "--" + name.replace("_", "-")
            raise ScenarioError(f"{flag} {error.errors()[0]['ctx']['error']}") from None
    return table


def _complaint(error: Mapping[str, Any]) -> str:
    """Pydantic's error, in words that say what to write."""
    keys = [str(key) for key in takewhile(lambda key: isinstance(key, str), error["loc"])]
    name = ".".join(keys)
    if error["type"] == "extra_forbidden":
        return f'unknown key "{name}"; {_advice(keys[-1], keys[:-1])}'
    if error["type"] in ("model_type", "dict_type"):
        header = f"{name}.NAME" if error["type"] == "dict_type" else name
        return f"{name} must be a table, under the heading [{header}]"
    if error["type"] == "value_error":
        return f"{name} {error['ctx']['error']}"
    example = ', such as ["X25519", "pq=X25519MLKEM768"]' if keys[-1] == "arms" else ""
    return f"{name} must be a value, or a list of values{example}"


def _keys_under(heading: Sequence[str]) -> list[str]:
    kind: Any = _SCENARIO
    for key in heading:
        kind = get_args(kind)[1] if get_args(kind) else kind.model_fields[key].annotation
    return list(kind.model_fields)


def _advice(name: str, heading: Sequence[str]) -> str:
    if heading and name in _SCENARIO.model_fields:
        return "it belongs further up, before this table's heading"
    here = _keys_under(heading)
    inner = {
        key: ".".join([*heading, table])
        for table in ("link", "report")
        if table in here
        for key in _keys_under([*heading, table])
    }
    nearest = difflib.get_close_matches(name.lower(), [*here, *inner], n=1, cutoff=0)[0]
    home = "" if nearest in here else f", under [{inner[nearest]}]"
    return f'the nearest valid one is "{nearest}"{home}. The keys here: {", ".join(here)}'
