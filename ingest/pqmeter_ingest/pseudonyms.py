"""Replaces what could identify a client with a hash, so that no raw address is stored."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache

import polars as pl

# Outside `keyed_with` there is no store, and a key that nobody knows does no harm.
_NOBODYS_KEY = secrets.token_bytes(32)
_KEY = ContextVar("key", default=_NOBODYS_KEY)

# Loose on purpose: it finds candidates quickly, and `ipaddress` has the last word.
_CANDIDATE = r"[0-9A-Fa-f]{0,4}(?::[0-9A-Fa-f]{0,4}){2,8}(?:\.[0-9]{1,3}){0,3}|" + (
    r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
)
_ADDRESS = rf"(?<![\w.])(?:{_CANDIDATE})(?!\.?\w)"
_MEMBER = r'"(?P<name>[^"]{1,128})"\s*:\s*"(?P<value>[^"]*)"'

_IN_TEXT = re.compile(_ADDRESS)
_IN_LINE = re.compile(f"{_MEMBER}|{_ADDRESS}")
# These match a name whose words are joined by underscores.
_OF_A_CLIENT = re.compile(r"(^|_)(client|src|source|remote|peer|observer)")
_OF_A_SERVER = re.compile(r"(^|_)(server|target|dst|dest|resolver|vantage)")
_OF_A_VERSION = re.compile(r"(version|build|user_?agent)(_(string|number|id|name))?$")


@contextmanager
def keyed_with(key: bytes) -> Iterator[None]:
    """Within this, pseudonyms are made with the key of the store that the records go to."""
    before = _KEY.set(key)
    try:
        yield
    finally:
        _KEY.reset(before)


def current_key() -> bytes:
    return _KEY.get()


def pseudonym(text: str) -> str:
    """A stable stand-in for `text`, which cannot be guessed back without the key."""
    return hmac.digest(_KEY.get(), text.encode(), "sha256")[:8].hex()


def _hidden(text: str) -> str:
    # A colon may follow an IPv6 address, and a port may follow that.
    if text.count(":") in (2, 5) and "::" not in text:
        return text  # a time of day, or a network card's number
    for address in (text, text.rpartition(":")[0], text.rstrip(":").rpartition(":")[0]):
        with suppress(ValueError):
            return pseudonym(str(ipaddress.ip_address(address))) + text[len(address) :]
    return text


def hide_addresses(text: str) -> str:
    """`text` with a pseudonym in the place of each IP address."""
    return _IN_TEXT.sub(lambda match: _hidden(match[0]), text)


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def hide_addresses_in_label(name: str, text: str) -> str:
    """Hides them unless the name says that they are a server's, or are versions such as 3.0.1.2.

    >>> hide_addresses_in_label("serverIp", "192.0.2.1")
    '192.0.2.1'
    >>> "192" in hide_addresses_in_label("observer_ip", "192.0.2.1")
    False
    """
    words = _words(name)
    is_safe = (
        _OF_A_VERSION.search(words)
        or (_OF_A_SERVER.search(words) and not _OF_A_CLIENT.search(words))
        or (words == "agent" and re.match(r"[A-Za-z][\w-]*/", text))
    )
    return text if is_safe else hide_addresses(text)


def _hidden_member(match: re.Match[str]) -> str:
    name, value = match["name"], match["value"]
    if name is None:
        return _hidden(match[0])
    is_kept = name in ("arm", "baseline") or hide_addresses_in_label(name, value) == value
    return match[0] if is_kept and not _IN_TEXT.search(name) else hide_addresses(match[0])


def hide_addresses_in_line(line: bytes) -> bytes:
    """A refused line, which need not be JSON, with pseudonyms for all but servers' addresses."""
    return _IN_LINE.sub(_hidden_member, line.decode("latin-1")).encode("latin-1")


def _each_distinct(column: pl.Series, values: pl.Series, change: Callable[[str], str]) -> pl.Series:
    changes = {value: change(value) for value in values}
    return column.replace(changes) if changes else column


def may_hold_address(column: pl.Series) -> pl.Series:
    return column.str.contains(_CANDIDATE)


def hide_addresses_in_column(column: pl.Series) -> pl.Series:
    """A text column with a pseudonym in the place of each IP address."""
    suspects = column.filter(may_hold_address(column)).unique()
    return _each_distinct(column, suspects, hide_addresses)


def pseudonyms_of(column: pl.Series) -> pl.Series:
    """A text column with a pseudonym in the place of each value."""
    return _each_distinct(column, column.drop_nulls().unique(), pseudonym)
