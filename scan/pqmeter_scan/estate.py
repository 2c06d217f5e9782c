"""Scans a list of endpoints side by side: each address of each, over TCP and perhaps QUIC."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from pqmeter_probes.targets import Target
from pqmeter_scan.answers import Ask
from pqmeter_scan.authentication import with_chains, with_client_certificate, with_old_clients
from pqmeter_scan.compliance import with_unmet
from pqmeter_scan.examination import examine
from pqmeter_scan.findings import Endpoint, Finding, Result, Scan, combined
from pqmeter_scan.handshakes import Handshakes, ScanOptions, open_handshakes
from pqmeter_scan.hellos import Hellos, find_hellos
from pqmeter_scan.limits import with_limits
from pqmeter_scan.policy import ANSWERS, Policy

# An endpoint mostly waits for its turn, so many more are under way than there are connections.
_ENDPOINTS_AT_ONCE = 1024
_LOOKUPS_AT_ONCE = 16
_MOST_ADDRESSES = 32
_STARTTLS_PORTS = {25: "smtp", 587: "smtp", 5432: "postgres"}
_ONE_SHARE = (
    "This build's OpenSSL is older than 3.5, and sends one key share where a browser sends two. "
    "An endpoint that prefers a classical group may therefore pass for post_quantum. It has "
    "no ML-DSA either, so authentication was not judged."
)
_QUIC_ONLY = "It answers over QUIC only, which a browser tries only if a DNS HTTPS record names it."

_Survey = Callable[[Target, str, Hellos], Awaitable[Finding]]


def scan_estate(
    targets: Sequence[Target],
    policy: Policy,
    options: ScanOptions,
    *,
    progress: Callable[[int], None] = lambda done: None,
) -> Scan:
    """`progress` is told how many endpoints are done."""
    tcp, quic = find_hellos(), find_hellos(quic=True) if options.quic else None
    found: dict[Target, Endpoint] = {}

    async def work(handshakes: Handshakes, waiting: Iterator[Target]) -> None:
        def survey(target: Target, address: str, hellos: Hellos) -> Awaitable[Finding]:
            ask = partial(handshakes.make, target, address)
            return _survey(ask, hellos, policy, has_limits=options.limits and not hellos.quic)

        for target in waiting:
            found[target] = await _endpoint(target, survey, tcp, quic)
            progress(len(found))

    async def run() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_LOOKUPS_AT_ONCE))
        async with open_handshakes(options) as handshakes, asyncio.TaskGroup() as tasks:
            reading, waiting = tasks.create_task(handshakes.read_answers()), iter(targets)
            workers = range(min(len(targets), _ENDPOINTS_AT_ONCE))
            await asyncio.gather(*(work(handshakes, waiting) for _ in workers))
            reading.cancel()

    try:
        asyncio.run(run())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return Scan(
        endpoints=tuple(found[target] for target in targets),
        policy=policy,
        limits_searched=options.limits,
        warnings=() if tcp.is_recent else (_ONE_SHARE,),
    )


async def _survey(ask: Ask, hellos: Hellos, policy: Policy, *, has_limits: bool) -> Finding:
    """All that there is to find of one address."""
    finding, contact = await examine(ask, hellos)
    if contact:
        finding = await with_chains(finding, ask, contact, ml_dsa=hellos.is_recent)
        finding = await with_client_certificate(finding, ask, contact)
        finding = await with_old_clients(finding, ask, contact)
    finding = await with_unmet(finding, ask, contact, hellos, policy)
    return await with_limits(finding, ask, contact, hellos) if contact and has_limits else finding


async def _endpoint(target: Target, survey: _Survey, tcp: Hellos, quic: Hellos | None) -> Endpoint:
    quic = None if target.starttls else quic
    try:
        addresses = await _addresses(target)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "a part of it is too long"
        reason = f"The name does not resolve: {cause}."
        finding = Finding(status="unreachable", reason=reason, unmet=(ANSWERS,))
        nowhere = Result(whole=finding, addresses={})
        return Endpoint(target=target.text, tcp=nowhere, quic=nowhere if quic else None)

    async def over(hellos: Hellos) -> Result:
        tried = addresses[:_MOST_ADDRESSES]
        findings = await asyncio.gather(*(survey(target, address, hellos) for address in tried))
        notes = []
        if len(addresses) > len(tried):
            notes.append(f"Only {len(tried)} of its {len(addresses)} addresses were tried.")
        scheme = None if target.starttls or hellos.quic else _STARTTLS_PORTS.get(target.port)
        if scheme and all(each.status == "unreachable" for each in findings):
            notes.append(f"This port usually needs STARTTLS; list it as {scheme}://{target.text}.")
        return combined(dict(zip(tried, findings, strict=True)), notes)

    over_tcp = await over(tcp)
    over_quic = await over(quic) if quic else None
    if over_quic and over_tcp.whole.status == "unreachable" != over_quic.whole.status:
        over_quic = replace(over_quic, whole=over_quic.whole.noting(_QUIC_ONLY))
    return Endpoint(target=target.text, tcp=over_tcp, quic=over_quic)


async def _addresses(target: Target) -> list[str]:
    if "%" in target.host:  # The resolver would leave the zone out of its answer.
        return [target.host]
    look_up = partial(
        asyncio.get_running_loop().getaddrinfo, target.host, None, type=socket.SOCK_STREAM
    )
    try:
        entries = await look_up()
    except socket.gaierror:
        entries = await look_up()
    return list(dict.fromkeys(str(entry[4][0]) for entry in entries))
