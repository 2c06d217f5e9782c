"""What one handshake of a scan showed, and how often to ask for it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields
from typing import Any

from pqmeter_scan.hellos import Hello

TRIES = 2


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Fields of the record, and then those that probe/on_demand.h adds."""

    outcome: str
    error: str | None
    alert: str | None
    transport: str
    connect_us: float | None
    tls_version: str | None
    negotiated_group: str | None
    hello_retry: bool | None
    cipher: str | None
    signature: str | None
    chain_length: int | None
    certificate_bytes: int | None
    client_certificate_bytes: int | None
    handshake_bytes_received: int | None

    distrust: str | None = None
    name_matches: bool | None = None
    certificate_requested: bool = False
    finished: bool = False
    first_hello_bytes: int = 0
    chain: str = ""

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Answer":
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    @property
    def group(self) -> str | None:
        return self.negotiated_group

    @property
    def authenticated(self) -> bool:
        """Whether the server proved who it is. It may then have refused the client."""
        return self.outcome == "ok" or (self.certificate_requested and self.finished)

    @property
    def worked(self) -> bool:
        """Whether the server took the hello. Its certificate may have been unreadable."""
        return self.authenticated or (self.outcome == "protocol" and bool(self.certificate_bytes))

    @property
    def was_refused(self) -> bool:
        """Whether the server itself said that it has nothing in common with the hello."""
        refusals = ("handshake failure", "insufficient security", "protocol version")
        return not self.worked and self.alert in refusals

    @property
    def connected(self) -> bool:
        if self.transport == "tcp":
            return self.connect_us is not None
        return self.outcome not in ("refused", "unreachable", "local", "dns")

    @property
    def is_old_tls(self) -> bool:
        """Whether a failure came from a server that has no TLS 1.3."""
        too_old = self.alert == "protocol version" or "unsupported protocol" in (self.error or "")
        return too_old or self.tls_version == "TLSv1.2"

    @property
    def failure(self) -> str:
        """The error, and how far a server got that had begun its flight."""
        if self.tls_version and self.handshake_bytes_received and not self.finished:
            return f"{self.error}, after {self.handshake_bytes_received:,} bytes of its flight"
        return self.error or "it failed"


Ask = Callable[[Hello], Awaitable[Answer]]


async def insist(
    ask: Ask, hello: Hello, is_good: Callable[[Answer], bool] = lambda answer: answer.worked
) -> Answer:
    """Asks again after a failure, since no single one decides anything."""
    for _ in range(TRIES):
        if is_good(answer := await ask(hello)):
            break
    return answer


async def inquire(ask: Ask, hello: Hello) -> Answer:
    """For a question to which a refusal is as good an answer as a handshake."""
    return await insist(ask, hello, lambda answer: answer.worked or answer.was_refused)
