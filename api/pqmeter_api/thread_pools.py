"""Threads for each kind of work, so that slow reports hold up neither records nor health checks."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

Work = Literal["records", "imports", "health"]

_THREADS: dict[Work, int] = {"records": 4, "imports": 2, "health": 2}

_Result = TypeVar("_Result")


class ThreadPools:
    """Plain routes, reports among them, share another pool."""

    def __init__(self) -> None:
        self._limiters = {kind: CapacityLimiter(count) for kind, count in _THREADS.items()}

    async def run(self, kind: Work, work: Callable[[], _Result]) -> _Result:
        return await to_thread.run_sync(work, limiter=self._limiters[kind])


async def _pools(request: Request) -> ThreadPools:
    pools: ThreadPools = request.app.state.pools
    return pools


CurrentPools = Annotated[ThreadPools, Depends(_pools)]
