"""The ClientHellos that a scan sends. As text, each is an arm of the probe."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pqmeter_analysis.model.signatures import SCHEMES, is_post_quantum_signature
from pqmeter_probes.probe import PROBE
from pqmeter_probes.programs import ProgramUsageError, run_program

BROWSER_GROUP = "X25519MLKEM768"
CURVES = ("X25519", "P-256", "P-384")
EVERY_CLASSICAL_GROUP = ("X25519", "classical")

# Chromium 156 offers these two lists, ML-DSA first. Other browsers have only the second.
ML_DSA = ("mldsa44", "mldsa65", "mldsa87")
BROWSER_SIGNATURES = (
    *("ecdsa_secp256r1_sha256", "rsa_pss_rsae_sha256", "rsa_pkcs1_sha256"),
    *("ecdsa_secp384r1_sha384", "rsa_pss_rsae_sha384", "rsa_pkcs1_sha384"),
    *("rsa_pss_rsae_sha512", "rsa_pkcs1_sha512"),
)
CLASSICAL_SIGNATURES = (
    *BROWSER_SIGNATURES,
    *("ecdsa_secp521r1_sha512", "ed25519", "ed448"),
    *("rsa_pss_pss_sha256", "rsa_pss_pss_sha384", "rsa_pss_pss_sha512"),
)
POST_QUANTUM_SIGNATURES = tuple(
    scheme for scheme in SCHEMES if is_post_quantum_signature(scheme) and "shake" not in scheme
)

BROWSER_HELLO_BYTES = 1978
"""Chromium 156's. With `_BROWSER_PAD_BYTES`, ours is about as long."""
_BROWSER_PAD_BYTES = 480
# OpenSSL writes padding before the server name, which this moves to about byte 1,600. Browsers
# shuffle their extensions, so theirs is as late whenever the key shares come first.
_LATE_PAD_BYTES = 1500
_MOST_QUIC_SHARE_BYTES = 9700


@dataclass(frozen=True, kw_only=True)
class Hello:
    """The first `shares` groups have a key share. No `signatures` offers all that there are."""

    groups: tuple[str, ...]
    shares: int = 1
    signatures: tuple[str, ...] = ()
    tls: str = "any"
    quic: bool = False
    cipher: str | None = None
    pad_bytes: int = 0
    is_split: bool = False
    has_certificate: bool = True
    extra_chain_bytes: int = 0

    def signed(self, signatures: tuple[str, ...]) -> "Hello":
        return replace(self, signatures=signatures)

    def __str__(self) -> str:
        options = {
            "hello": "bare",
            "transport": self.quic and "quic",
            "tls": not self.quic and self.tls,
            "sigalgs": ":".join(self.signatures),
            "ciphers": self.cipher,
            "pad": self.pad_bytes,
            "split": self.is_split and 1200,
            "cert": not self.has_certificate and "none",
            "extra-chain": self.extra_chain_bytes,
        }
        return ",".join(
            [
                self.groups[0],
                *(f"share={group}" for group in self.groups[1 : self.shares]),
                *(f"fallback={group}" for group in self.groups[self.shares :]),
                *(f"{name}={value}" for name, value in options.items() if value),
            ]
        )


@dataclass(frozen=True, kw_only=True)
class Hellos:
    """`share_bytes` has the post-quantum groups.

    Before 3.5, OpenSSL has neither a second key share nor ML-DSA, and `is_recent` is false.
    """

    share_bytes: Mapping[str, int]
    is_recent: bool
    quic: bool = False

    @property
    def post_quantum_groups(self) -> tuple[str, ...]:
        return tuple(self.share_bytes)

    @property
    def _others(self) -> tuple[str, ...]:
        return (*(group for group in self.share_bytes if group != BROWSER_GROUP), "classical")

    @property
    def browser(self) -> Hello:
        return Hello(
            groups=(BROWSER_GROUP, *CURVES),
            shares=2 if self.is_recent else 1,
            pad_bytes=_BROWSER_PAD_BYTES,
            quic=self.quic,
        )

    @property
    def wide(self) -> Hello:
        """A browser's key shares, from a client that supports every group."""
        return replace(self.browser, groups=(BROWSER_GROUP, "X25519", *self._others))

    @property
    def small(self) -> Hello:
        """A browser's before post-quantum groups. It fits in one packet."""
        return Hello(groups=CURVES, quic=self.quic)

    @property
    def padded(self) -> Hello:
        """As large as a browser's, with nothing post-quantum in it."""
        return replace(self.small, pad_bytes=_BROWSER_PAD_BYTES + self.share_bytes[BROWSER_GROUP])

    @property
    def late_name(self) -> Hello:
        """With the server name in the second of two pieces."""
        groups = ("X25519", BROWSER_GROUP, *self._others)
        return Hello(groups=groups, pad_bytes=_LATE_PAD_BYTES, is_split=True)

    def only(self, *groups: str) -> Hello:
        return Hello(groups=groups, tls="1.3", quic=self.quic)


def old_hello(version: str = "1.2", *, cipher: str | None = None) -> Hello:
    """From a client that has nothing later than this version."""
    return Hello(groups=EVERY_CLASSICAL_GROUP, tls=version, cipher=cipher)


def check_hello(hello: Hello) -> None:
    """Raises ProgramUsageError if the probe cannot send it."""
    run_program(PROBE, ["--count=0", f"--arm={hello}"])


def find_hellos(*, quic: bool = False) -> Hellos:
    """What this build of the probe can send. Without QUIC, asking for it is a wrong call."""
    listed = json.loads(run_program(PROBE, ["--list-groups", "--json"]))
    try:
        check_hello(Hello(groups=("X25519",), quic=True))
        is_recent = True
    except ProgramUsageError as error:
        if quic:
            raise ProgramUsageError(f"--quic {str(error).partition('transport ')[2]}") from None
        is_recent = False
    share_bytes = {
        group["name"]: group["client_share_bytes"]
        for group in listed
        if group["kem_path"] and not (quic and group["client_share_bytes"] > _MOST_QUIC_SHARE_BYTES)
    }
    return Hellos(share_bytes=share_bytes, is_recent=is_recent, quic=quic)
