"""Scans a list of endpoints side by side: each address of each, over TCP and perhaps QUIC."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pqmeter_probes.targets import Target
from pqmeter_scan.examination import examine
from pqmeter_scan.findings import Endpoint, Finding, Result, Scan, combined
from pqmeter_scan.handshakes import Handshakes, ScanOptions, open_handshakes
from pqmeter_scan.hellos import Hellos, find_hellos

# An endpoint mostly waits for its turn, so many more are under way than there are connections.
_ENDPOINTS_AT_ONCE = 1024
_LOOKUPS_AT_ONCE = 16
_MOST_ADDRESSES = 32
_STARTTLS_PORTS = {25: "smtp", 587: "smtp", 5432: "postgres"}
_ONE_SHARE = (
    "This build's OpenSSL is older than 3.5, and sends one key share where a browser sends two. "
    "An endpoint that prefers a classical group may therefore pass for post_quantum."
)


def scan_estate(
    targets: Sequence[Target],
    options: ScanOptions,
    *,
    progress: Callable[[int], None] = lambda done: None,
) -> Scan:
    """`progress` is told how many endpoints are done."""
    tcp, quic = find_hellos(), find_hellos(quic=True) if options.quic else None
    found: dict[Target, Endpoint] = {}

    async def work(handshakes: Handshakes, waiting: Iterator[Target]) -> None:
        for target in waiting:
            found[target] = await _endpoint(target, handshakes, tcp, quic)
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
        warnings=() if tcp.two_shares else (_ONE_SHARE,),
    )


async def _endpoint(
    target: Target, handshakes: Handshakes, tcp: Hellos, quic: Hellos | None
) -> Endpoint:
    quic = None if target.starttls else quic
    try:
        addresses = await _addresses(target)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "a part of it is too long"
        finding = Finding(status="unreachable", reason=f"The name does not resolve: {cause}.")
        nowhere = Result(whole=finding, addresses={})
        return Endpoint(target=target.text, tcp=nowhere, quic=nowhere if quic else None)

    async def over(hellos: Hellos) -> Result:
        tried = addresses[:_MOST_ADDRESSES]
        findings = await asyncio.gather(
            *(examine(partial(handshakes.make, target, address), hellos) for address in tried)
        )
        notes = []
        if len(addresses) > len(tried):
            notes.append(f"Only {len(tried)} of its {len(addresses)} addresses were tried.")
        scheme = None if target.starttls or hellos.quic else _STARTTLS_PORTS.get(target.port)
        if scheme and all(each.status == "unreachable" for each in findings):
            notes.append(f"This port usually needs STARTTLS; list it as {scheme}://{target.text}.")
        return combined(dict(zip(tried, findings, strict=True)), notes)

    over_tcp = await over(tcp)
    return Endpoint(target=target.text, tcp=over_tcp, quic=await over(quic) if quic else None)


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
