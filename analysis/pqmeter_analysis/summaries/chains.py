"""How an arm's certificate chains differ from its baseline's."""

from dataclasses import dataclass
from typing import Self

from pqmeter_analysis.summaries.contents import WHOLE
from pqmeter_analysis.summaries.counts import CLIENT_CHAIN, FIRST_HELLO, SERVER_CHAIN, Counts
from pqmeter_analysis.summaries.summaries import Summaries

LARGER_BYTES = 500
"""Less than this is the difference between two names, or two classical keys."""


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How many bytes larger the arm's messages are, in failed handshakes too. A chain counts
    with the handshake's signature.
    """

    server_chain: float = 0
    client_chain: float = 0
    hello: float = 0
    is_quic: bool = False
    is_at_server: bool = False

    @classmethod
    def of(cls, summaries: Summaries, arm: str) -> Self:
        arms = summaries.contents.arms
        own = [each.name for each in arms].index(arm)
        sizes = summaries.sizes.get(WHOLE, {})
        ours, theirs = (sizes.get(each, Counts()) for each in (own, summaries.plan.baseline))

        def more(name: str, *, may_lack: bool = False) -> float:
            new, old = ours.mean_bytes(name), theirs.mean_bytes(name)
            return new - (old or 0) if new and (old or may_lack) else 0

        return cls(
            server_chain=more(SERVER_CHAIN) + more("certificate_verify"),
            client_chain=more(CLIENT_CHAIN, may_lack=True),
            hello=more(FIRST_HELLO),
            is_quic=arms[own].transports == ("quic",),
            is_at_server=summaries.contents.side == "server",
        )

    @property
    def chain(self) -> tuple[str, float] | None:
        """The one that grew most, in words and in bytes, if any did."""
        name, size = "certificate chain", self.server_chain
        if self.client_chain > size:
            name, size = "client certificate chain", self.client_chain
        return (name, size) if size > LARGER_BYTES else None
