"""What a scan finds, for one address and for a whole endpoint."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from pqmeter_analysis.model.signatures import is_post_quantum_signature
from pqmeter_scan.certificates import Certificate
from pqmeter_scan.hellos import BROWSER_SIGNATURES
from pqmeter_scan.policy import Policy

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

Authentication = Literal["dual", "partial", "classical", "post_quantum_only", "breaks"]
AUTHENTICATIONS: tuple[Authentication, ...] = get_args(Authentication)
"""From the best to the worst, for today's clients."""

Offer = Literal["post_quantum", "classical"]
ClientCertificate = Literal["none", "requested", "required"]

_GIVES_A_HYBRID = ("post_quantum", "after_retry", "mixed")


@dataclass(frozen=True, kw_only=True)
class Chain:
    """What a client gets for one kind of offer. `signature` is the handshake's scheme."""

    offered: Offer
    signature: str | None
    certificates: tuple[Certificate, ...]

    @property
    def not_post_quantum(self) -> list[Certificate]:
        """The certificates whose issuers' signatures are not known to be post-quantum."""
        return [c for c in self.certificates if not is_post_quantum_signature(c.signature or "")]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """`too_large` names the coming groups and signatures that would not fit."""

    hello_bytes: int | None = None
    client_chain_bytes: int | None = None
    too_large: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`status` is of the key exchange. `groups` are the post-quantum ones that it accepts."""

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
    authentication: Authentication | None = None
    authentication_reason: str | None = None
    cipher: str | None = None
    client_certificate: ClientCertificate | None = None
    chains: tuple[Chain, ...] = ()
    limits: Limits = field(default_factory=Limits)
    unmet: tuple[str, ...] = ()

    def noting(self, *notes: str) -> "Finding":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def chain(self, offered: Offer) -> Chain | None:
        return next((chain for chain in self.chains if chain.offered == offered), None)

    @property
    def has_browser_chain(self) -> bool:
        return any(chain.signature in BROWSER_SIGNATURES for chain in self.chains)

    @property
    def browsers_connect(self) -> bool:
        # TLS 1.2 may do without a group, and without a signature.
        is_old = self.status == "tls12_only" and bool(self.chains)
        return (is_old or self.browser_group is not None) and self.authentication != "breaks"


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
    def judged(self) -> list[Result]:
        """Clients use whichever transport answers, so having only one of them is no fault."""
        tried = (self.tcp, self.quic)
        answering = [each for each in tried if each and each.whole.status != "unreachable"]
        return answering or [self.tcp]

    @property
    def unmet(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(code for each in self.judged for code in each.whole.unmet))

    @property
    def is_ready(self) -> bool:
        return not self.unmet


@dataclass(frozen=True)
class Change:
    """A new endpoint has the field `target` and no `before`, and one that is gone no `after`."""

    target: str
    field: str
    before: Any
    after: Any
    worse: bool


@dataclass(frozen=True, kw_only=True)
class Milestone:
    """The count of one scan."""

    scanned_at: datetime
    total: int
    ready: int


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The endpoints are in the order of the list. `changes` is None without earlier scans."""

    endpoints: tuple[Endpoint, ...]
    policy: Policy
    scanned_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    limits_searched: bool = False
    warnings: tuple[str, ...] = ()
    changes: tuple[Change, ...] | None = None
    history: tuple[Milestone, ...] = ()

    @property
    def ready(self) -> int:
        return sum(endpoint.is_ready for endpoint in self.endpoints)

    @property
    def failing(self) -> set[str]:
        """The targets for which --check fails."""
        if self.changes is None:
            return {endpoint.target for endpoint in self.endpoints if not endpoint.is_ready}
        return {change.target for change in self.changes if change.worse}

    @property
    def counts(self) -> dict[Status, int]:
        seen = Counter(endpoint.judged[0].whole.status for endpoint in self.endpoints)
        return {status: seen[status] for status in STATUSES}

    @property
    def authentication_counts(self) -> dict[Authentication, int]:
        seen = Counter(endpoint.judged[0].whole.authentication for endpoint in self.endpoints)
        return {kind: seen[kind] for kind in AUTHENTICATIONS}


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
    whole = replace(
        _with_worst_authentication(whole, judged),
        groups=tuple(groups),
        unmet=tuple(dict.fromkeys(code for each in judged.values() for code in each.unmet)),
        limits=_least([each.limits for each in judged.values()]),
        notes=(*dict.fromkeys(own), *silent, *notes),
    )
    return Result(whole=whole, addresses=addresses)


def _with_worst_authentication(whole: Finding, addresses: dict[str, Finding]) -> Finding:
    kinds = {at: each.authentication for at, each in addresses.items() if each.authentication}
    if set(kinds.values()) <= {whole.authentication}:
        return whole
    place = max(kinds, key=lambda address: AUTHENTICATIONS.index(kinds[address]))
    worst = addresses[place]
    return replace(
        whole,
        authentication=worst.authentication,
        authentication_reason=f"On {place}: {worst.authentication_reason}",
        chains=worst.chains,
        signature=worst.signature,
        chain_length=worst.chain_length,
        certificate_bytes=worst.certificate_bytes,
    )


def _least(limits: Sequence[Limits]) -> Limits:
    hellos, chains = zip(*((e.hello_bytes, e.client_chain_bytes) for e in limits), strict=True)
    return Limits(
        hello_bytes=min(filter(None, hellos), default=None),
        client_chain_bytes=min(filter(None, chains), default=None),
        too_large=tuple(dict.fromkeys(name for each in limits for name in each.too_large)),
    )
