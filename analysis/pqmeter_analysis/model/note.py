"""What a decision has to say, before it is put into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Note:
    """A stable code, and the figures and names that its sentence needs."""

    code: str
    values: Mapping[str, object] = field(default_factory=dict)


def note(code: str, /, **values: object) -> Note:
    return Note(code, values)
