"""What one handshake of a scan showed."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Fields of the record, and what the probe made of the certificate."""

    outcome: str
    error: str | None
    alert: str | None
    transport: str
    connect_us: float | None
    tls_version: str | None
    negotiated_group: str | None
    hello_retry: bool | None
    signature: str | None
    chain_length: int | None
    certificate_bytes: int | None
    client_hello_bytes: int | None
    distrust: str | None = None
    name_matches: bool | None = None

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Answer":
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    @property
    def group(self) -> str | None:
        return self.negotiated_group

    @property
    def worked(self) -> bool:
        """Whether the server took the hello. It may still have wanted a client certificate."""
        refused_later = self.outcome in ("alert", "protocol") and self.certificate_bytes is not None
        return self.outcome == "ok" or refused_later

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
