"""Fields and labels as a user names them in --by and --where.

A user's text reaches SQL only as a bound parameter.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pqmeter_analysis.model.errors import ReportError
from pqmeter_store.record import FIELD_BY_NAME, MAX_COUNT, Kind

Bind = Callable[[str], str]
"""Binds a text, and returns its placeholder."""

_FLAGS = {"true": 1, "1": 1, "yes": 1, "false": 0, "0": 0, "no": 0}


@dataclass(frozen=True)
class Dimension:
    """`label` is the label's placeholder, or None for a field of the record."""

    name: str
    kind: Kind
    value: str
    label: str | None = None

    @classmethod
    def named(cls, name: str, bind: Bind) -> "Dimension":
        field = FIELD_BY_NAME.get(name)
        if field is None or field.kind == "labels":
            label = bind(name.removeprefix("labels."))
            return cls(
                name, "text", f"if(mapContains(labels, {label}), labels[{label}], NULL)", label
            )
        if field.kind in ("text", "count", "flag"):
            return cls(name, field.kind, name)
        return cls(name, "text", f"toString({name})")

    @property
    def code(self) -> str:
        """A number for each value, null included, which is quicker to group by than text."""
        if self.kind == "text":
            return f"ifNull(cityHash64({self.value}), 0)"
        return f"ifNull(toUInt64({self.value}) + 1, 0)"

    def equals(self, text: str, bind: Bind) -> str:
        """A condition that is never NULL. The text `null` also matches a missing value."""
        missing = f"isNull({self.value})"
        if self.kind == "text":
            matches = f"ifNull({self.value} = {bind(text)}, 0)"
            return f"({matches} OR {missing})" if text == "null" else matches
        return missing if text == "null" else f"ifNull({self.value} = {self._number(text)}, 0)"

    def _number(self, text: str) -> int:
        if self.kind == "flag":
            if text.lower() not in _FLAGS:
                raise ReportError(f'{self.name} is true, false or null, not "{text}"')
            return _FLAGS[text.lower()]
        if not (text.isascii() and text.isdigit() and int(text) <= MAX_COUNT):
            raise ReportError(f'{self.name} is a whole number or null, not "{text}"')
        return int(text)
