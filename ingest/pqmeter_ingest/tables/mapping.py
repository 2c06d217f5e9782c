"""Decides which column fills which field, from the options and the columns' names."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from pqmeter_ingest.files.options import FileError, ImportOptions, assignments
from pqmeter_ingest.labels import check_label_name
from pqmeter_ingest.strict_json import Invalid, shown
from pqmeter_ingest.tables.delimited import SERIES_COLUMNS
from pqmeter_ingest.tables.dialect import is_number
from pqmeter_ingest.tables.fit import overlong, share_of_misfits
from pqmeter_ingest.tables.names import (
    DURATIONS,
    field_named,
    field_of_column,
    folded,
    spellings,
    split_unit,
)
from pqmeter_ingest.tables.sheet import Sheet, key
from pqmeter_ingest.tables.summaries import refuse_rows_of_summaries, refuse_summaries
from pqmeter_store.record import FIELDS, MAX_LABEL_NAME_BYTES, MAX_LABELS, PHASES

LABEL = "labels."

_REQUIRED = {each.name for each in FIELDS if each.required}
# In someone else's table, columns of these names mean something else.
_RESERVED = {"v", "id", "origin", "labels"}
_DURATION_FIELDS = {each.name for each in DURATIONS.values()}
_MISFITS_OF_A_LABEL = 0.5
_COUNTER = re.compile(r"#|n|no|nr|i|id|index|idx|row|iter|iteration|trial|sample|round|unnamed_0")


@dataclass
class Mapping:
    """How a row becomes a record. Keys are fields' names, or `labels.NAME`."""

    columns: dict[str, tuple[int, ...]] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    is_export: bool = False
    """The table holds pqmeter's own records, which are kept exactly as they are."""

    from_flags: frozenset[str] = frozenset()
    """The fields that `--map` named."""

    partly_labels: set[str] = field(default_factory=set)
    """The fields whose column has a few cells that do not fit, which are kept as labels."""

    def has(self, target: str) -> bool:
        return target in self.columns or target in self.constants

    @property
    def durations(self) -> dict[str, int]:
        """The column of each duration."""
        return {name: self.columns[name][0] for name in self.columns if name in _DURATION_FIELDS}


def _listed(sheet: Sheet) -> str:
    known = [*sheet.names, *sheet.unopened]
    names = ", ".join(map(shown, known[:60])) + (", …" if len(known) > 60 else "")
    return f"The columns are: {names}"


def _find(name: str, sheet: Sheet) -> int | None:
    for spelling in (str, folded):
        found = [n for n, each in enumerate(sheet.names) if spelling(each) == spelling(name)]
        if len(found) > 1:
            raise FileError(f"two columns are named {shown(name)}; rename one")
        if found:
            return found[0]
    named = {each: number for number, each in enumerate(sheet.names)} | sheet.aliases
    for reach in (lambda each: {folded(each)}, spellings):
        reached = {number: each for each, number in named.items() if folded(name) in reach(each)}
        if len(reached) > 1:
            names = " and ".join(map(shown, list(reached.values())[:4]))
            raise FileError(f"{shown(name)} could be {names}; give its whole name")
        if reached:
            return next(iter(reached))
    is_place = name.isascii() and name.isdigit() and 0 < int(name[:9]) <= len(sheet.names)
    return int(name) - 1 if is_place else None


def _columns(text: str, sheet: Sheet) -> tuple[int, ...]:
    numbers = []
    for name in [text] if _find(text, sheet) is not None else text.split(","):
        number = _find(name.strip(), sheet)
        if number is None:
            raise FileError(f"no column is named {shown(name)}. {_listed(sheet)}")
        numbers.append(number)
    return tuple(numbers)


def target_named(name: str, *, flag: str) -> str:
    known = field_named(name)
    if known and known.name in _RESERVED - {"origin"}:
        raise FileError(f"{flag} cannot fill {name}; to keep it as a label, call it {LABEL}{name}")
    if known:
        return known.name
    if name.startswith(LABEL) or flag != "--map":
        return LABEL + name.removeprefix(LABEL)
    fields = ", ".join(
        each.name.removesuffix("_us") for each in FIELDS if each.name not in _RESERVED
    )
    raise FileError(f"--map names {shown(name)}, which is not {LABEL}NAME or one of: {fields}")


def _stated(sheet: Sheet, options: ImportOptions) -> Mapping:
    mapping = Mapping(is_export=set(map(folded, sheet.names)) >= _REQUIRED)
    for name, value in assignments(options.set, flag="--set").items():
        target = target_named(name, flag="--set")
        if target in _DURATION_FIELDS:
            raise FileError(f"--set cannot fill {name}; take it from a column, with --map")
        mapping.constants[target] = value
    if options.experiment:
        mapping.constants["experiment"] = options.experiment
    for name, text in assignments(options.map, flag="--map").items():
        target = target_named(name, flag="--map")
        if mapping.has(target):
            raise FileError(f"{name} is given twice, once by --map; keep one")
        is_samples = options.layout != "long" and target in _DURATION_FIELDS
        mapping.columns[target] = () if is_samples and text == "*" else _columns(text, sheet)
        if len(mapping.columns[target]) > 1 and not (is_samples or target in ("arm", "client")):
            raise FileError(f"--map {name} takes one column; only arm and client take several")
    mapping.from_flags = frozenset(mapping.columns)
    return mapping


def _unused(mapping: Mapping, sheet: Sheet) -> list[int]:
    used = {number for numbers in mapping.columns.values() for number in numbers}
    return [number for number in range(len(sheet.names)) if number not in used | sheet.spare]


def _map_by_name(mapping: Mapping, sheet: Sheet) -> None:
    from_flags = set(mapping.columns) | set(mapping.constants)
    for number in _unused(mapping, sheet):
        known = field_of_column(sheet.names[number])
        if known is None or (known.name in _RESERVED and not mapping.is_export):
            continue
        # If these were labels, failures would pass for successes, and times would be lost.
        is_essential = mapping.is_export or known.name in ("outcome", "ts")
        misfits = 0 if is_essential else share_of_misfits(sheet, number, known)
        if misfits >= _MISFITS_OF_A_LABEL and not (known.name in PHASES and misfits < 1):
            name = shown(sheet.names[number])
            sheet.notes.append(f"The values of {name} do not fit {known.name}, so it is a label.")
            continue
        if misfits and known.default is None and known.kind != "duration":
            mapping.partly_labels.update({known.name} - from_flags)
        if known.name not in from_flags and known.name in mapping.columns:
            first = sheet.names[mapping.columns[known.name][0]]
            raise FileError(
                f"both {shown(first)} and {shown(sheet.names[number])} look like "
                f"{known.name}; rename one, or choose with --map"
            )
        # A value from a flag replaces the column. In an export, or for a client, it is not a label.
        if known.name not in from_flags or mapping.is_export or known.name == "client":
            mapping.columns.setdefault(known.name, (number,))
        elif sheet.is_from_tool:
            sheet.spare.add(number)


def _fit_for_labels(mapping: Mapping, sheet: Sheet, numbers: list[int]) -> list[int]:
    """Nobody asked for these columns, so one that cannot be a label must not refuse the rows."""
    unfit = set(overlong(sheet, numbers))
    unfit |= {n for n in numbers if len(sheet.names[n].encode()) > MAX_LABEL_NAME_BYTES}
    if len(numbers) - len(unfit) + len(mapping.from_flags) + len(mapping.constants) > MAX_LABELS:
        unfit |= {number for number in numbers if "." in sheet.names[number] and sheet.aliases}
    if unfit:
        names = ", ".join(shown(sheet.names[number]) for number in sorted(unfit)[:10])
        sheet.notes.append(f"Columns left out, being too long or too many for labels: {names}.")
        sheet.spare |= unfit
    return [number for number in numbers if number not in unfit]


def _label_the_rest(mapping: Mapping, sheet: Sheet, numbers: list[int]) -> None:
    for number in _fit_for_labels(mapping, sheet, numbers):
        target = LABEL + sheet.names[number].removeprefix(LABEL)
        if sheet.is_from_tool and mapping.has(target):
            continue
        if target in mapping.columns:
            raise FileError(f"two columns are named {shown(sheet.names[number])}; rename one")
        mapping.columns[target] = (number,)
    labels = {name for name in (*mapping.columns, *mapping.constants) if name.startswith(LABEL)}
    if len(labels) > MAX_LABELS:
        raise FileError(
            f"{len(labels)} columns would become labels, and the limit is {MAX_LABELS}; drop some "
            "or, if they are samples, add --layout wide or --layout rows"
        )
    try:
        for name in labels:
            check_label_name(name.removeprefix(LABEL))
    except Invalid as error:
        raise FileError(f"{error}; rename it with --map {LABEL}NAME=COLUMN") from error


def _holds_samples(sheet: Sheet, number: int, first_rows: pl.DataFrame) -> bool:
    cells = [cell.strip() for cell in first_rows[key(number)].drop_nulls() if cell.strip()]
    counts_rows = len(cells) > 3 and any(
        cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1)
    )
    is_counter = counts_rows or _COUNTER.fullmatch(folded(sheet.names[number]))
    return any(map(is_number, cells)) and not is_counter


def _take_metric(mapping: Mapping) -> tuple[str, tuple[int, ...]]:
    metrics = [name for name in mapping.columns if name in _DURATION_FIELDS] or ["handshake_us"]
    if len(metrics) > 1:
        raise FileError("in this layout every sample is of one metric; give --map just one")
    return metrics[0], mapping.columns.pop(metrics[0], ())


def _wide(mapping: Mapping, sheet: Sheet) -> list[Mapping]:
    metric, samples = _take_metric(mapping)
    if mapping.has("arm"):
        raise FileError("with --layout wide the columns' names are the arms; do not also give arm")
    mapping.columns[metric] = samples
    _map_by_name(mapping, sheet)
    if not samples:
        first_rows = next(sheet.chunks()).head(1000)
        samples = tuple(n for n in _unused(mapping, sheet) if _holds_samples(sheet, n, first_rows))
        samples = tuple(n for n in samples if split_unit(sheet.names[n])[1]) or samples
    if not samples or mapping.has("arm") or all(sheet.names[n] == str(n + 1) for n in samples):
        raise FileError(
            "--layout wide needs a column of timings for each arm, with the arm's name above it. "
            + _listed(sheet)
        )
    refuse_summaries([sheet.names[n] for n in samples])
    _label_the_rest(mapping, sheet, [n for n in _unused(mapping, sheet) if n not in samples])
    arms = {n: split_unit(sheet.names[n])[0] or sheet.names[n] for n in samples}
    [(commonest, count)] = Counter(arms.values()).most_common(1)
    if count > 1:
        raise FileError(f"two columns are named {shown(commonest)}; rename one")
    return [
        replace(
            mapping,
            columns=mapping.columns | {metric: (number,)},
            constants=mapping.constants | {"arm": arm},
        )
        for number, arm in arms.items()
    ]


def _series(mapping: Mapping, sheet: Sheet, row_label: str) -> Mapping:
    metric, _ = _take_metric(mapping)
    target = target_named(row_label, flag="--row-label")
    if mapping.has(target) or target in _DURATION_FIELDS:
        raise FileError(f"--row-label cannot be {shown(row_label)}, which is filled already")
    mapping.columns[target] = (SERIES_COLUMNS.index("condition"),)
    mapping.columns[metric] = (SERIES_COLUMNS.index("sample"),)
    _label_the_rest(mapping, sheet, [])
    return mapping


def _require_essentials(mapping: Mapping, sheet: Sheet, options: ImportOptions) -> None:
    missing = []
    if not mapping.has("experiment"):
        missing.append("name the experiment with --experiment NAME")
    if not mapping.has("arm") and sheet.is_from_tool:
        missing.append(
            "it does not say which group was used; add --set arm=NAME or --map arm=COLUMN"
        )
    elif not mapping.has("arm") and options.layout == "rows":
        missing.append("name the arm with --set arm=NAME, or use --row-label arm")
    elif not mapping.has("arm"):
        missing.append(
            "say which column names the arm with --map arm=COLUMN (or --set arm=NAME, or "
            "--layout wide if each arm has a column)"
        )
    if not (mapping.durations or mapping.is_export or "negotiated_group" in mapping.columns):
        missing.append("say which column holds the time with --map handshake=COLUMN")
    if missing:
        columns = "" if options.layout == "rows" else f". {_listed(sheet)}"
        raise FileError("; ".join(missing) + columns)


def plan(sheet: Sheet, options: ImportOptions) -> list[Mapping]:
    """The mappings to apply to each row: one, or in the wide layout one for each arm."""
    mapping = _stated(sheet, options)
    if not (mapping.is_export or sheet.is_from_tool):
        refuse_rows_of_summaries(sheet)
    if options.layout == "wide":
        mappings = _wide(mapping, sheet)
    elif options.row_label:
        mappings = [_series(mapping, sheet, options.row_label)]
    else:
        if len(sheet.names) == 1 and not mapping.columns and not field_of_column(sheet.names[0]):
            mapping.columns["handshake_us"] = (0,)
        _map_by_name(mapping, sheet)
        _label_the_rest(mapping, sheet, _unused(mapping, sheet))
        mappings = [mapping]
    _require_essentials(mappings[0], sheet, options)
    if options.layout == "long":
        for name in mapping.durations.keys() & PHASES:
            refuse_summaries([sheet.names[mapping.durations[name]]])
    return mappings


def describe(mappings: list[Mapping], sheet: Sheet) -> str:
    """One sentence that says where each column went."""
    sources: dict[str, dict[str, None]] = {}
    for mapping in mappings:
        for target, numbers in mapping.columns.items():
            name = "labels" if target.startswith(LABEL) else target.removesuffix("_us")
            sources.setdefault(name, {}).update({shown(sheet.names[n]): None for n in numbers})
    return "; ".join(f"{name} from {', '.join(columns)}" for name, columns in sources.items())
