"""What a scan finds, for one address and for a whole endpoint."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

Status = Literal[
    "post_quantum",
    "after_retry",
    "prefers_classical",
    "mixed",
    "classical",
    "tls12_only",
    "breaks_on_large_hello",
    "not_tls",
    "unreachable",
]
STATUSES: tuple[Status, ...] = get_args(Status)
"""From the best to the worst."""

Cause = Literal["size", "algorithm", "split", "late_name", "some_connections"]
"""What it is that an endpoint with breaks_on_large_hello fails on."""

_GIVES_A_HYBRID = ("post_quantum", "after_retry", "mixed")


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`groups` are the post-quantum ones that it accepts. `reason` is a whole sentence."""

    status: Status
    reason: str
    cause: Cause | None = None
    groups: tuple[str, ...] = ()
    browser_group: str | None = None
    tls_version: str | None = None
    signature: str | None = None
    chain_length: int | None = None
    certificate_bytes: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Result:
    """An endpoint over one transport: the whole, and each of its addresses."""

    whole: Finding
    addresses: dict[str, Finding]


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    target: str
    tcp: Result
    quic: Result | None

    @property
    def is_ready(self) -> bool:
        """Clients that find no QUIC use TCP, so only QUIC that answers has to be post-quantum."""
        over_quic = self.quic.whole.status if self.quic else "unreachable"
        over_tcp = self.tcp.whole.status
        return over_tcp == "post_quantum" and over_quic in ("post_quantum", "unreachable")


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The endpoints are in the order in which they were listed."""

    endpoints: tuple[Endpoint, ...]
    warnings: tuple[str, ...] = ()

    @property
    def ready(self) -> int:
        return sum(endpoint.is_ready for endpoint in self.endpoints)

    @property
    def counts(self) -> dict[Status, int]:
        seen = Counter(endpoint.tcp.whole.status for endpoint in self.endpoints)
        return {status: seen[status] for status in STATUSES}


def combined(addresses: dict[str, Finding], notes: Sequence[str] = ()) -> Result:
    """The worst status among the addresses that answer. Clients pass over those that do not."""
    answering = {at: each for at, each in addresses.items() if each.status != "unreachable"}
    judged = answering or addresses
    place = max(judged, key=lambda address: STATUSES.index(judged[address].status))
    whole = judged[place]
    giving = [at for at, each in judged.items() if each.status in _GIVES_A_HYBRID]
    if 0 < len(giving) < len(judged) and whole.status != "breaks_on_large_hello":
        others = ", ".join(f"{at} is {judged[at].status}" for at in judged if at not in giving)
        reason = f"A hybrid comes from {', '.join(giving)}, but {others}."
        whole = replace(whole, status="mixed", reason=reason)
    elif len({each.status for each in judged.values()}) > 1:
        whole = replace(whole, reason=f"On {place}: {whole.reason}")
    silent = [
        f"Its address {at} was not judged. {each.reason}"
        for at, each in addresses.items()
        if at not in judged
    ]
    own = [note for each in judged.values() for note in each.notes]
    groups = dict.fromkeys(group for each in judged.values() for group in each.groups)
    whole = replace(whole, groups=tuple(groups), notes=(*dict.fromkeys(own), *silent, *notes))
    return Result(whole=whole, addresses=addresses)
