"""Repeats a round of work on the store, in a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pqmeter_store.cancelling import CancellableEngine, CancelledError
from pqmeter_store.engine import StoreError

_REST_PER_WORK = 3
_LOG = logging.getLogger("pqmeter.publishing")


def rest_after(work_s: float, *, least_s: float) -> float:
    """Rounds take at most a quarter of the time, however large the store is.

    >>> rest_after(0.5, least_s=10), rest_after(60, least_s=10)
    (10, 180)
    """
    return max(least_s, _REST_PER_WORK * work_s)


@contextmanager
def in_rounds(
    work: Callable[[], object], engine: CancellableEngine, what: str, *, least_rest_s: float
) -> Iterator[None]:
    """`work` reads through `engine`, which is cancelled on the way out. `what` is for the log."""
    stop = threading.Event()

    def run() -> None:
        while not stop.is_set():
            began = time.monotonic()
            try:
                work()
            except CancelledError:
                return
            except Exception as error:
                is_unforeseen = not isinstance(error, StoreError)
                message = "%s are not refreshed; trying again later: %s"
                _LOG.warning(message, what, error, exc_info=is_unforeseen)
            stop.wait(rest_after(time.monotonic() - began, least_s=least_rest_s))

    thread = threading.Thread(target=run, name=what)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        engine.cancel()
        thread.join()
