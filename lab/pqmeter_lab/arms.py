"""An arm in the lab: the probe's syntax, with two more options, `chain` and `server`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pqmeter_lab.certificates import Chain
from pqmeter_lab.keys import ScenarioError

_HISTORICAL = re.compile("hrss|sike|cecpq2|stack=s2n", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Arm:
    name: str
    offer: str  # GROUP[,OPTION=VALUE...], for the probe
    chain: Chain
    portable_server: bool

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


def chain_named_by(text: str) -> str | None:
    named = re.search(r",\s*chain=([^,]*)", text)
    return named[1].strip() if named else None


def parse_arm(
    text: str, *, find_chain: Callable[[str | None], Chain], defaults: Mapping[str, str | None]
) -> Arm:
    """`defaults` are options for an arm that does not have them."""
    head, *options = (piece.strip() for piece in text.split(","))
    name, _, group = head.rpartition("=")
    if not group:
        raise ScenarioError(f'the arm "{text}" names no group; write [NAME=]GROUP')
    offer, portable_server = [group.strip()], False
    for option in options:
        key, _, value = option.partition("=")
        if key in ("sni", "connect-to"):
            raise ScenarioError(
                f'the arm "{text}": the lab runs its own server, and so takes no {key}=; '
                "choose a certificate chain with chain=NAME"
            )
        if key == "server":
            if value != "portable":
                raise ScenarioError(f'the arm "{text}": write server=portable, or leave it out')
            portable_server = True
        elif key != "chain":
            offer.append(option)
    given = {option.partition("=")[0] for option in offer}
    offer += [f"{key}={value}" for key, value in defaults.items() if value and key not in given]
    return Arm(
        name=name.strip() or text,
        offer=",".join(offer),
        chain=find_chain(chain_named_by(text)),
        portable_server=portable_server,
    )
