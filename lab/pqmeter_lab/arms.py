"""An arm in the lab: the probe's syntax, with `chain`, `client-chain` and `server` too."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from pqmeter_lab.certificates import Chain
from pqmeter_lab.keys import ScenarioError

_HISTORICAL = re.compile("hrss|sike|cecpq2|stack=s2n", re.IGNORECASE)
_OF_THE_LAB = ("chain", "client-chain", "server", "connect-to")
_FOR_A_TARGET = {
    **dict.fromkeys(
        ("sni", "connect-to", "ca"),
        "needs --target, since the lab runs its own server; choose its chain with chain=NAME",
    ),
    **dict.fromkeys(
        ("cert", "key"),
        "needs --target; for the lab's own server, choose a chain with client-chain=NAME",
    ),
}
_FOR_OUR_SERVER = dict.fromkeys(
    ("chain", "server"),
    "does not go with --target, which has its own chains; choose one with sigalgs=, sni= or "
    "connect-to=",
)


@dataclass(frozen=True, kw_only=True)
class Arm:
    name: str
    offer: str  # GROUP[,OPTION=VALUE...], for the probe
    chain: Chain | None  # None on the user's own server
    client_chain: Chain | None
    connect_to: str | None
    portable_server: bool

    @property
    def chains(self) -> list[Chain]:
        return [chain for chain in (self.chain, self.client_chain) if chain]

    @property
    def is_historical(self) -> bool:
        return bool(_HISTORICAL.search(self.offer))

    @property
    def is_quic(self) -> bool:
        return "transport=quic" in self.offer.split(",")

    @property
    def is_s2n(self) -> bool:
        return "stack=s2n" in self.offer.split(",")

    @property
    def only_group(self) -> str | None:
        """Its group, unless it offers several."""
        several = re.search(",(share|fallback)=", self.offer)
        return None if several else self.offer.partition(",")[0]


class FindChain(Protocol):
    def __call__(self, name: str | None, *, is_client: bool) -> Chain | None:
        """Given no name, it finds the scenario's default."""


def option_of(text: str, key: str) -> str | None:
    named = re.search(rf",\s*{key}=([^,]*)", text)
    return named[1].strip() if named else None


def parse_arm(
    text: str, *, find_chain: FindChain, defaults: Mapping[str, str | None], has_target: bool
) -> Arm:
    """`defaults` are options for an arm that does not have them."""
    head, *options = (piece.strip() for piece in text.split(","))
    name, _, group = head.rpartition("=")
    if not group:
        raise ScenarioError(f'the arm "{text}" names no group; write [NAME=]GROUP')
    keys = [option.partition("=")[0] for option in options]
    refused = _FOR_OUR_SERVER if has_target else _FOR_A_TARGET
    for key in filter(refused.__contains__, keys):
        raise ScenarioError(f'the arm "{text}": {key}= {refused[key]}')
    if option_of(text, "server") not in (None, "portable"):
        raise ScenarioError(f'the arm "{text}": write server=portable, or leave it out')
    offer = [option for option, key in zip(options, keys, strict=True) if key not in _OF_THE_LAB]
    offer += [f"{key}={value}" for key, value in defaults.items() if value and key not in keys]
    client_chain = option_of(text, "client-chain")
    return Arm(
        name=name.strip() or text,
        offer=",".join([group.strip(), *offer]),
        chain=find_chain(option_of(text, "chain"), is_client=False),
        client_chain=None if "cert" in keys else find_chain(client_chain, is_client=True),
        connect_to=option_of(text, "connect-to"),
        portable_server="server" in keys,
    )
