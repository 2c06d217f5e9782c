"""Makes a few reports at a time, which bounds their memory, and one for all equal requests.

A request never joins a report that has begun, since that one could lack the records which the
requester has just stored. It waits for the next, and shares that with all equal requests.
A report that runs out of memory is made again, alone.
"""

import asyncio
import re
from collections.abc import Hashable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from prometheus_client import Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pqmeter_store.memory import is_memory_tight, release_memory

CONCURRENT_REPORTS = 2

_REPORTS = re.compile(r"/experiments/[^/]+(/adoption)?|/v1/experiments/[^/]+/(?!records|runs).+")
# All that an answer depends on, beside its URL. Requests with other tokens share nothing.
_HEADERS = ("authorization", "cookie", "host", "origin", "accept")
_SECONDS = Histogram(
    "pqmeter_report_seconds",
    "Time to answer a request for a report or a part of one, waiting included",
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 60, 300),
)


@dataclass
class _Answer:
    """It is given up once its `clients` have all left."""

    clients: int = 0
    is_unwanted: asyncio.Event = field(default_factory=asyncio.Event)
    messages: list[Message] = field(default_factory=list)

    @property
    def lacked_memory(self) -> bool:
        """Only that problem asks for a retry."""
        return any("retry-after" in Headers(raw=each["headers"]) for each in self.messages[:1])

    async def receive(self) -> Message:
        await self.is_unwanted.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        self.messages.append(message)


async def _leaving(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class ReportQueue:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._going_alone = asyncio.Lock()
        self._at_once = 1 if is_memory_tight() else CONCURRENT_REPORTS
        self._places = asyncio.Semaphore(self._at_once)
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._waiting: dict[Hashable, tuple[_Answer, asyncio.Task[None]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or not _REPORTS.fullmatch(scope["path"]):
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        key = (scope["path"], scope["query_string"], *(tuple(headers.getlist(n)) for n in _HEADERS))
        if key not in self._waiting:
            answer = _Answer()
            self._waiting[key] = answer, asyncio.create_task(self._make(key, scope, answer))
        answer, making = self._waiting[key]
        answer.clients += 1
        answer.is_unwanted.clear()
        leaving = asyncio.create_task(_leaving(receive))
        try:
            with _SECONDS.time():
                await asyncio.wait([making, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            answer.clients -= 1
            if not answer.clients:
                answer.is_unwanted.set()
        if making.done():
            making.result()
            for message in answer.messages:
                await send(message)

    async def _make(self, key: Hashable, scope: Scope, answer: _Answer) -> None:
        async with self._turns.setdefault(key, asyncio.Lock()):
            async with self._places:
                del self._waiting[key]
                if answer.clients:
                    await self._app(dict(scope), answer.receive, answer.send)
            if answer.lacked_memory:
                await self._make_alone(scope, answer)

    async def _make_alone(self, scope: Scope, answer: _Answer) -> None:
        engine = scope["app"].state.store.engine
        async with self._going_alone, AsyncExitStack() as places:
            for _ in range(self._at_once):
                await places.enter_async_context(self._places)
            # In this thread, since there may be no memory left to start another.
            release_memory(engine)
            answer.messages.clear()
            await self._app(dict(scope), answer.receive, answer.send)
            release_memory(engine)
