"""Finds the largest ClientHello and client chain that get through to one address."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from pqmeter_analysis.model.signatures import ML_DSA_BYTES
from pqmeter_scan.answers import Answer, Ask, insist
from pqmeter_scan.examination import Contact
from pqmeter_scan.findings import Finding, Limits
from pqmeter_scan.hellos import BROWSER_GROUP, BROWSER_HELLO_BYTES, Hello, Hellos

PRECISION = 0.01

# The least and the most that the probe can add.
_PAD_BYTES = (4, 60_000)
_EXTRA_CHAIN_BYTES = (500, 2**20)
_COMING_GROUPS = (BROWSER_GROUP, "SecP384r1MLKEM1024", "MLKEM1024", "x25519_frodo640aes")
# A public key and a signature. SLH-DSA's are from FIPS 205, table 2.
_COMING_SIGNATURES = ML_DSA_BYTES | {
    "SLH-DSA-SHA2-128s": (32, 7856),
    "SLH-DSA-SHA2-128f": (32, 17_088),
    "SLH-DSA-SHA2-256s": (64, 29_792),
    "SLH-DSA-SHA2-256f": (64, 49_856),
}
_REST_OF_A_CERTIFICATE_BYTES = 500

_Attempt = Callable[[int], Awaitable[int | None]]
"""Adds so many bytes. Gives the message's whole size if it got through."""


class _UnsettledError(Exception):
    """Even the smallest message did not get through, so a failure says nothing of size."""


async def with_limits(finding: Finding, ask: Ask, contact: Contact, hellos: Hellos) -> Finding:
    hello_bytes = chain_bytes = None
    try:
        hello_bytes = await _largest_hello(ask, contact.hello)
        if contact.answer.certificate_requested:
            chain_bytes = await _largest_chain(ask, contact.hello)
    except _UnsettledError as error:
        finding = finding.noting(f"The search for its limits was given up: {error}.")
    others = BROWSER_HELLO_BYTES - hellos.share_bytes[BROWSER_GROUP]
    groups = [
        group
        for group in _COMING_GROUPS
        if hello_bytes and others + hellos.share_bytes[group] > hello_bytes
    ]
    signatures = [
        name
        for name, sizes in _COMING_SIGNATURES.items()
        if chain_bytes and 2 * (sum(sizes) + _REST_OF_A_CERTIFICATE_BYTES) > chain_bytes
    ]
    if hello_bytes:
        finding = finding.noting(_sentence("hello", hello_bytes, "a browser's hello", groups))
    if chain_bytes:
        finding = finding.noting(
            _sentence("client chain", chain_bytes, "a chain of two certificates", signatures)
        )
    limits = Limits(
        hello_bytes=hello_bytes, client_chain_bytes=chain_bytes, too_large=(*groups, *signatures)
    )
    return replace(finding, limits=limits)


def _sentence(what: str, limit: int, example: str, too_large: list[str]) -> str:
    unfit = f" That is too little for {example} with {', '.join(too_large)}." * bool(too_large)
    return f"The largest {what} that gets through has {limit:,} bytes.{unfit}"


async def _largest_hello(ask: Ask, hello: Hello) -> int | None:
    async def attempt(pad_bytes: int) -> int | None:
        answer = await insist(ask, replace(hello, pad_bytes=pad_bytes))
        return answer.first_hello_bytes if answer.worked else None

    return await _bisect(attempt, *_PAD_BYTES)


async def _largest_chain(ask: Ask, hello: Hello) -> int | None:
    """A server that does not trust a chain has still read it, if it says so as for a small one."""
    small = await insist(ask, replace(hello, extra_chain_bytes=_EXTRA_CHAIN_BYTES[0]))
    if small.outcome not in ("ok", "alert") or not small.client_certificate_bytes:
        raise _UnsettledError("it does not say why it refuses a small client chain; add --cert")

    def ends_alike(answer: Answer) -> bool:
        return (answer.outcome, answer.alert) == (small.outcome, small.alert)

    async def attempt(extra_bytes: int) -> int | None:
        answer = await insist(ask, replace(hello, extra_chain_bytes=extra_bytes), ends_alike)
        return answer.client_certificate_bytes if ends_alike(answer) else None

    return await _bisect(attempt, *_EXTRA_CHAIN_BYTES)


async def _bisect(attempt: _Attempt, low: int, high: int) -> int | None:
    """Halves the ratio of the two whole sizes. None if even the largest gets through."""
    if await attempt(high):
        return None
    largest = await attempt(low)
    while largest and high - low > max(PRECISION * largest, 2):
        rest = largest - low
        middle = round(math.sqrt(largest * (high + rest))) - rest
        if size := await attempt(middle):
            low, largest = middle, size
        else:
            high = middle
    # Or a server that has begun to block the scan would seem to have a limit.
    if not largest or not await attempt(low):
        raise _UnsettledError("it stopped answering")
    return largest
