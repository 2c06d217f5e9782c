"""Adds up summaries that are kept by key."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar


class _Adds(Protocol):
    def __add__(self, other: Any, /) -> Any: ...


_Key = TypeVar("_Key")
_Sum = TypeVar("_Sum", bound=_Adds)


def added(one: Mapping[_Key, _Sum], other: Mapping[_Key, _Sum]) -> dict[_Key, _Sum]:
    """
    >>> added({"a": 1, "b": 2}, {"b": 3})
    {'a': 1, 'b': 5}
    """
    return {**one, **{key: one[key] + own if key in one else own for key, own in other.items()}}
