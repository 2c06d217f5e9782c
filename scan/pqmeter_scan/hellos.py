"""The ClientHellos that a scan sends, written as the probe's arms."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pqmeter_probes.probe import PROBE
from pqmeter_probes.programs import ProgramUsageError, run_program

BROWSER_GROUP = "X25519MLKEM768"

_CURVES = "fallback=P-256,fallback=P-384"
# With this much padding, the hello is about as long as a browser's, and so spans two packets.
_LIKE_A_BROWSER = "pad=300"
# OpenSSL writes padding before the server name, which this moves to about byte 1,600. Browsers
# shuffle their extensions, so theirs is as late whenever the key shares come first.
_LATE = "pad=1500"
_SPLIT = "split=1200"
_MOST_QUIC_SHARE_BYTES = 9700


@dataclass(frozen=True, kw_only=True)
class Hellos:
    """`two_shares` is false on OpenSSL before 3.5, which sends one key share only."""

    post_quantum_groups: tuple[str, ...]
    two_shares: bool
    quic: bool = False

    @property
    def _versions(self) -> str:
        return "hello=bare," + ("transport=quic" if self.quic else "tls=any")

    @property
    def _everything(self) -> str:
        others = (group for group in self.post_quantum_groups if group != BROWSER_GROUP)
        return "".join(f"fallback={group}," for group in others) + "fallback=classical"

    @property
    def _shares(self) -> str:
        return f"{BROWSER_GROUP},{'share' if self.two_shares else 'fallback'}=X25519"

    @property
    def browser(self) -> str:
        return f"{self._shares},{_CURVES},{_LIKE_A_BROWSER},{self._versions}"

    @property
    def wide(self) -> str:
        """A browser's key shares, from a client that supports every group."""
        return f"{self._shares},{self._everything},{_LIKE_A_BROWSER},{self._versions}"

    @property
    def small(self) -> str:
        """A browser's before post-quantum groups. It fits in one packet."""
        return f"X25519,{_CURVES},{self._versions}"

    @property
    def padded(self) -> str:
        """As large as a browser's, with nothing post-quantum in it."""
        return f"{self.small},{_LATE}"

    @property
    def late_name(self) -> str:
        """With the server name in the second of two pieces."""
        groups = f"X25519,fallback={BROWSER_GROUP},{self._everything}"
        return f"{groups},{_LATE},{_SPLIT},{self._versions}"

    def split(self, hello: str) -> str:
        return f"{hello},{_SPLIT}"

    def only(self, groups: Sequence[str]) -> str:
        return ",fallback=".join(groups) + ",hello=bare" + ",transport=quic" * self.quic


def find_hellos(*, quic: bool = False) -> Hellos:
    """What this build of the probe can send. Without QUIC, asking for it is a wrong call."""
    listed = json.loads(run_program(PROBE, ["--list-groups", "--json"]))
    try:
        run_program(PROBE, ["--count=0", "--arm=X25519,transport=quic"])
        is_recent = True
    except ProgramUsageError as error:
        if quic:
            raise ProgramUsageError(f"--quic {str(error).partition('transport ')[2]}") from None
        is_recent = False
    groups = tuple(
        group["name"]
        for group in listed
        if group["kem_path"] and not (quic and group["client_share_bytes"] > _MOST_QUIC_SHARE_BYTES)
    )
    return Hellos(post_quantum_groups=groups, two_shares=is_recent, quic=quic)
