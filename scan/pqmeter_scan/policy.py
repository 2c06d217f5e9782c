"""A policy: the rules that an endpoint must meet to be ready. It is read from TOML."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

from pqmeter_analysis.model.groups import canonical_group
from pqmeter_analysis.model.signatures import SCHEMES, canonical_signature
from pqmeter_probes.programs import ProgramUsageError
from pqmeter_probes.text_files import read_text
from pqmeter_scan.hellos import CURVES, Hello, check_hello, find_hellos

DEFAULT_POLICY = "browser"
KINDS = ("classical", "post_quantum")
"""Among groups and signatures, each of these stands for any of its kind."""

ANSWERS, CONNECT, HYBRID_AT_ONCE = "answers", "browsers.connect", "browsers.hybrid_at_once"

_BUILT_IN = resources.files("pqmeter_scan") / "policies"
_VERSIONS = ("TLSv1.0", "TLSv1.1", "TLSv1.2", "TLSv1.3")
_TABLES = {
    "browsers": ("connect", "hybrid_at_once"),
    **dict.fromkeys(("versions", "groups", "signatures", "ciphers"), ("required", "forbidden")),
}


@dataclass(frozen=True, kw_only=True)
class Rule:
    """An endpoint must accept this name, or must refuse it. `table` says what it names."""

    table: str
    is_required: bool
    name: str

    @property
    def code(self) -> str:
        return f"{self.table}.{'required' if self.is_required else 'forbidden'}.{self.name}"


@dataclass(frozen=True, kw_only=True)
class Policy:
    """`browsers` holds CONNECT and HYBRID_AT_ONCE, where the policy asks for them."""

    name: str
    description: str
    browsers: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()

    @property
    def codes(self) -> tuple[str, ...]:
        return (ANSWERS, *self.browsers, *(rule.code for rule in self.rules))


class _MistakeError(Exception):
    """Its arguments are the message, and the words that lead to its place in the file."""


def load_policy(source: str) -> Policy:
    """A built-in policy, given its name, or a file."""
    text = _text_of(source)
    try:
        policy = _policy(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise ProgramUsageError(f"--policy {source} is not TOML: {error}") from None
    except _MistakeError as error:
        message, *words = error.args
        place = f"{source}, line {_line_of(text, words)}" if words else source
        raise ProgramUsageError(f"--policy {place}: {message}") from None
    return replace(policy, name=Path(source).name)


def _text_of(source: str) -> str:
    names = sorted(file.name.removesuffix(".toml") for file in _BUILT_IN.iterdir())
    if source in names:
        return (_BUILT_IN / f"{source}.toml").read_text(encoding="utf-8")
    try:
        return read_text(source)
    except OSError as error:
        raise ProgramUsageError(
            f"--policy {source}: {error.strerror}; give a TOML file, or {' or '.join(names)}"
        ) from None


def _line_of(text: str, words: Sequence[str]) -> int:
    """tomllib keeps no places, so this looks for each word in turn, outside comments."""
    bare, at = re.sub(r"(?m)#.*|(?<=^description).*", "", text), 0
    for word in words:
        found = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])").search(bare, at)
        at = found.start() if found else at
    return bare.count("\n", 0, at) + 1


def _policy(tables: dict[str, Any]) -> Policy:
    description = tables.pop("description", "")
    if not isinstance(description, str):
        raise _MistakeError("description must be text, in quotes", "description")
    browsers: list[str] = []
    rules: list[Rule] = []
    for table, key, value in _entries(tables):
        if table != "browsers":
            rules += _rules(table, key, value)
        elif not isinstance(value, bool):
            raise _MistakeError(f"{key} must be true or false", table, key)
        elif value:
            browsers.append(f"{table}.{key}")
    for rule in rules:
        if rule.is_required and replace(rule, is_required=False) in rules:
            message = f"{rule.name} is both required and forbidden; keep one"
            raise _MistakeError(message, rule.table, "forbidden")
    if not browsers and not rules:
        raise _MistakeError('it has no rules; write, say, groups.required = ["X25519MLKEM768"]')
    return Policy(
        name="",
        description=description,
        browsers=tuple(browsers),
        rules=tuple(dict.fromkeys(rules)),
    )


def _entries(tables: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    for table, keys in tables.items():
        if table not in _TABLES:
            raise _MistakeError(_unknown(table, "table", [*_TABLES]), table)
        if not isinstance(keys, dict):
            advice = f"put {' or '.join(_TABLES[table])} under the heading [{table}]"
            raise _MistakeError(f"{table} must be a table; {advice}", table)
        for key, value in keys.items():
            if key not in _TABLES[table]:
                raise _MistakeError(_unknown(key, f"key of [{table}]", _TABLES[table]), table, key)
            yield table, key, value


def _unknown(word: str, what: str, known: Sequence[str]) -> str:
    nearest = difflib.get_close_matches(word, known, n=5, cutoff=0)
    return f'"{word}" is no {what}; the nearest are {", ".join(nearest)}'


def _rules(table: str, key: str, value: Any) -> Iterator[Rule]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise _MistakeError(f"{key} must be a list of names, each in quotes", table, key)
    read = {"versions": _version, "groups": _group, "signatures": _signature, "ciphers": _cipher}
    for name in names:
        try:
            yield Rule(table=table, is_required=key == "required", name=read[table](name))
        except ValueError as error:
            raise _MistakeError(str(error), table, key, name) from None


def _among(name: str, written: str, what: str, known: Sequence[str]) -> str:
    if name not in known:
        raise ValueError(_unknown(written, what, known))
    return name


def _version(name: str) -> str:
    return _among(re.sub(r"(?i)^(tls ?v?)?", "TLSv", name), name, "version", _VERSIONS)


def _group(name: str) -> str:
    known = (*KINDS, *CURVES, *find_hellos().post_quantum_groups)
    return _among(canonical_group(name), name, "group that a scan can offer alone", known)


def _signature(name: str) -> str:
    if re.fullmatch(r"(?i)rsa-?\d+", name):
        raise ValueError(f'"{name}" is a size of key; name a scheme, such as rsa_pss_rsae_sha256')
    scheme = _among(canonical_signature(name), name, "signature scheme", (*KINDS, *SCHEMES))
    if scheme != "classical":
        offered = "mldsa44" if scheme == "post_quantum" else scheme
        _check(Hello(groups=CURVES, signatures=(offered,)), f'cannot offer "{name}"')
    return scheme


def _cipher(name: str) -> str:
    problem = f'has no cipher "{name}"; write IANA\'s name, such as TLS_AES_256_GCM_SHA384'
    _check(Hello(groups=CURVES, cipher=name if re.fullmatch(r"\w+", name) else "?"), problem)
    return name


def _check(hello: Hello, problem: str) -> None:
    try:
        check_hello(hello)
    except ProgramUsageError:
        raise ValueError(f"this build's OpenSSL {problem}") from None
