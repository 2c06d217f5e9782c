"""Fields and labels as a user names them in --by, --where and --match."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqmeter_analysis.model.errors import ReportError, listing
from pqmeter_analysis.model.terms import PATH, PERIOD
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import list_experiments
from pqmeter_store.queries.sql import narrowest, numbers, plain, text
from pqmeter_store.record import FIELD_BY_NAME, MAX_COUNT, Kind

_FLAGS = {"true": 1, "1": 1, "yes": 1, "false": 0, "0": 0, "no": 0}


@dataclass(frozen=True)
class Dimension:
    """`value` is its SQL."""

    name: str
    kind: Kind
    value: str

    @property
    def code(self) -> str:
        """A number for each value, null included, which is quicker to group by than text."""
        if self.kind == "text":
            return f"ifNull(cityHash64({self.value}), 0)"
        return f"ifNull(toUInt64({self.value}) + 1, 0)"

    def place_among(self, values: Sequence[str | int | None]) -> str:
        """A value's place in the list, from 1, or else 0."""

        def code(value: str | int | None) -> str:
            if isinstance(value, str):
                return f"cityHash64({text(value)})"
            return f"toUInt64({0 if value is None else value + 1})"

        kind = narrowest(len(values))
        codes, places = ", ".join(map(code, values)), numbers(range(1, len(values) + 1), kind)
        return plain(f"transform({self.code}, [{codes}], {places}, to{kind}(0))", kind)

    def equals(self, wanted: str) -> str:
        """A condition that is never NULL. The text `null` also matches a missing value."""
        missing = f"isNull({self.value})"
        if self.kind == "text":
            matches = f"ifNull({self.value} = {text(wanted)}, 0)"
            return f"({matches} OR {missing})" if wanted == "null" else matches
        return missing if wanted == "null" else f"ifNull({self.value} = {self._number(wanted)}, 0)"

    def _number(self, wanted: str) -> int:
        if self.kind == "flag":
            if wanted.lower() not in _FLAGS:
                raise ReportError(f'{self.name} is true, false or null, not "{wanted}"')
            return _FLAGS[wanted.lower()]
        if self.name == "asn" and wanted[:2].upper() == "AS":
            wanted = wanted[2:].strip()
        if not (wanted.isascii() and wanted.isdigit() and int(wanted) <= MAX_COUNT):
            raise ReportError(f'{self.name} is a whole number or null, not "{wanted}"')
        return int(wanted)


def field_dimension(name: str) -> Dimension:
    kind = FIELD_BY_NAME[name].kind
    if name == "transport":
        return Dimension(name, kind, "ifNull(transport, 'tcp')")
    if kind in ("text", "count", "flag"):
        return Dimension(name, kind, name)
    return Dimension(name, "text", f"toString({name})")


def label_dimension(key: str) -> Dimension:
    """Under the name that --where takes for it."""
    name = (
        f"labels.{key}"
        if key in (*FIELD_BY_NAME, PATH, PERIOD) or key.startswith("labels.")
        else key
    )
    return Dimension(
        name, "text", f"if(mapContains(labels, {text(key)}), labels[{text(key)}], NULL)"
    )


def find_dimension(engine: Engine, experiment: str, name: str) -> Dimension:
    """A field's name means the field, and `labels.NAME` always means the label."""
    if name in FIELD_BY_NAME and name != "labels":
        return field_dimension(name)
    label = text(name.removeprefix("labels."))
    found = engine.query(
        f"SELECT 1 FROM records WHERE experiment = {text(experiment)} "
        f"AND has(labels.keys, {label}) LIMIT 1"
    )
    if found.height:
        return Dimension(name, "text", f"if(mapContains(labels, {label}), labels[{label}], NULL)")
    fields = list_experiments(engine, experiment)[0].fields
    raise ReportError(
        f'no field or label is named "{name}"; this experiment has: {listing(fields)}'
    )
