"""How many connections ended in which way, and how large their messages were."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, Self

from pqmeter_analysis.model.groups import (
    is_classical,
    is_known_group,
    is_post_quantum,
    is_same_group,
)
from pqmeter_analysis.model.terms import MESSAGES
from pqmeter_analysis.model.units import finite

Ending = Literal["as_offered", "classical", "post_quantum", "other"]
"""The group that a connection ended on, beside the one that it offered first."""

FLAGS = ("other_group", "hello_retry", "resumed", "lossy")
FIRST_HELLO, SERVER_CHAIN, CLIENT_CHAIN = "first_client_hello", "server_chain", "client_chain"


def implied_group(arm: str) -> str | None:
    """The group that an arm offered, for records that do not say, where its name is one."""
    return arm if is_known_group(arm) else None


@lru_cache(maxsize=1024)
def ending_of(offered: str | None, negotiated: str | None) -> Ending | None:
    """None where either is unknown.

    >>> ending_of("X25519MLKEM768", "0x11ec"), ending_of("X25519MLKEM768", "prime256v1")
    ('as_offered', 'classical')
    """
    if offered is None or negotiated is None:
        return None
    if is_same_group(offered, negotiated):
        return "as_offered"
    if is_classical(negotiated) and not is_classical(offered):
        return "classical"
    return "post_quantum" if is_classical(offered) and is_post_quantum(negotiated) else "other"


@dataclass(frozen=True, kw_only=True)
class Kind:
    """What some connections have in common. A flag is None where it is unknown.

    `without_tls` is for those that sent nothing, or no TLS, as health checks and port scans do.
    """

    outcome: str = "ok"
    failed: bool = False
    no_common_group: bool = False
    without_tls: bool = False
    ending: Ending | None = None
    hello_retry: bool | None = None
    resumed: bool | None = None
    lossy: bool | None = None

    @property
    def other_group(self) -> bool | None:
        return self.ending and self.ending != "as_offered"


@dataclass(frozen=True)
class Counts:
    """The `rows` and the `weight` of each kind of connection.

    For each of MESSAGES, `bytes` sums its sizes in full, successful handshakes, and `sized`
    counts those that have one. FIRST_HELLO is the ClientHello of any connection without a retry,
    and SERVER_CHAIN and CLIENT_CHAIN are the chains of any that is not resumed.
    """

    rows: Counter[Kind] = field(default_factory=Counter)
    weight: Counter[Kind] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)
    sized: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, cells: Iterable[tuple[Kind, Mapping[str, int]]]) -> Self:
        """Each kind's sums are `rows` and `weight`, and perhaps `NAME_sum` and `NAME_rows`."""
        counts = cls()
        for kind, sums in cells:
            counts.rows[kind] += sums["rows"]
            counts.weight[kind] += sums["weight"]
            is_full = kind.outcome == "ok" and not kind.resumed
            names = {name: name for name in MESSAGES if is_full}
            if not kind.hello_retry:
                names[FIRST_HELLO] = "client_hello"
            if not kind.resumed:
                names |= {SERVER_CHAIN: "certificate", CLIENT_CHAIN: "client_certificate"}
            for name, message in names.items():
                counts.bytes[name] += sums.get(f"{message}_sum", 0)
                counts.sized[name] += sums.get(f"{message}_rows", 0)
        return counts

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.rows + other.rows,
            self.weight + other.weight,
            self.bytes + other.bytes,
            self.sized + other.sized,
        )

    def count(self, **wanted: Any) -> int:
        """The connections whose kind has these values, such as `failed=True`."""
        return _total(self.rows, wanted)

    def weighing(self, **wanted: Any) -> int:
        return _total(self.weight, wanted)

    def share(self, **wanted: Any) -> float | None:
        """Their weighted share among the connections of which that is known."""
        known = sum(
            weight
            for kind, weight in self.weight.items()
            if all(getattr(kind, name) is not None for name in wanted)
        )
        return finite(_total(self.weight, wanted) / known) if known else None

    def failures_by_outcome(self) -> dict[str, int]:
        """The commonest comes first."""
        outcomes = {kind.outcome for kind in self.rows if kind.failed}
        counts = {each: self.count(failed=True, outcome=each) for each in sorted(outcomes)}
        return dict(sorted(counts.items(), key=lambda each: -each[1]))

    def mean_bytes(self, name: str) -> float | None:
        return round(self.bytes[name] / self.sized[name], 1) if self.sized[name] else None


def _total(sums: Counter[Kind], wanted: Mapping[str, Any]) -> int:
    return sum(
        value
        for kind, value in sums.items()
        if all(getattr(kind, name) == each for name, each in wanted.items())
    )
