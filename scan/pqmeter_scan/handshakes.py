"""Asks one pqmeter-probe for a scan's handshakes, a bounded number at once and gently."""

import asyncio
import ipaddress
import itertools
import json
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from pqmeter_probes.probe import PROBE
from pqmeter_probes.programs import failure, find_program
from pqmeter_probes.targets import Target
from pqmeter_scan.answers import Answer
from pqmeter_scan.hellos import Hello

DEFAULT_CONCURRENCY = 64
DEFAULT_RATE = 10.0
DEFAULT_TIMEOUT_S = 5.0

_MOST_AT_ONE_ADDRESS = 4
# Mail servers delay their greeting on purpose, to catch senders of spam.
_SMTP_TIMEOUT_S = 15.0


@dataclass(frozen=True, kw_only=True)
class ScanOptions:
    """`rate` is connections a second to one address. `timeout_s` None takes the defaults."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    quic: bool = False
    limits: bool = False
    concurrency: int = DEFAULT_CONCURRENCY
    rate: float = DEFAULT_RATE
    timeout_s: float | None = None


@dataclass
class _Pace:
    places: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_MOST_AT_ONE_ADDRESS)
    )
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    next_start: float = 0


class Handshakes:
    def __init__(self, probe: asyncio.subprocess.Process, options: ScanOptions) -> None:
        self._probe, self._options = probe, options
        self._places = asyncio.Semaphore(options.concurrency)
        self._paces: defaultdict[tuple[str, int], _Pace] = defaultdict(_Pace)
        self._numbers = itertools.count()
        self._awaited: dict[int, asyncio.Future[Answer]] = {}

    async def make(self, target: Target, address: str, hello: Hello) -> Answer:
        # Servers on this machine share an address, but no network and no operator to disturb.
        is_here = ipaddress.ip_address(address).is_loopback
        pace = self._paces[address, target.port if is_here else 0]
        async with pace.places:
            async with pace.turn:
                await asyncio.sleep(pace.next_start - time.monotonic())
                await self._places.acquire()
                pace.next_start = time.monotonic() + 1 / self._options.rate
            try:
                return await self._demand(target, address, hello)
            finally:
                self._places.release()

    def _demand(self, target: Target, address: str, hello: Hello) -> asyncio.Future[Answer]:
        assert self._probe.stdin is not None
        usual_s = _SMTP_TIMEOUT_S if target.starttls == "smtp" else DEFAULT_TIMEOUT_S
        number, timeout_s = next(self._numbers), self._options.timeout_s or usual_s
        place = f"[{address}]:{target.port}" if ":" in address else f"{address}:{target.port}"
        self._awaited[number] = answer = asyncio.get_running_loop().create_future()
        self._probe.stdin.write(
            f"{number}\t{target.text}\t{place}\t{timeout_s:.3f}s\t{hello}\n".encode()
        )
        return answer

    async def read_answers(self) -> None:
        """Runs until it is cancelled. If the probe ends first, that is an error."""
        assert self._probe.stdout is not None and self._probe.stderr is not None
        async for line in self._probe.stdout:
            if not line.endswith(b"\n"):
                break
            given = json.loads(line)
            if not (answer := self._awaited.pop(given["number"])).done():
                answer.set_result(Answer.of(given | given["record"]))
        messages = (await self._probe.stderr.read()).decode(errors="replace")
        raise failure(PROBE, await self._probe.wait(), messages.removeprefix(f"{PROBE}: "))


@asynccontextmanager
async def open_handshakes(options: ScanOptions) -> AsyncIterator[Handshakes]:
    flags = ["--on-demand", "--insecure", "--max-chain=1MiB"]
    given = {name: getattr(options, name) for name in ("concurrency", "ca", "cert", "key")}
    flags += [f"--{name}={value}" for name, value in given.items() if value]
    pipe = asyncio.subprocess.PIPE
    probe = await asyncio.create_subprocess_exec(
        find_program(PROBE),
        *flags,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
        limit=2**23,
    )
    try:
        yield Handshakes(probe, options)
    finally:
        with suppress(ProcessLookupError):
            probe.kill()
        await probe.communicate()
