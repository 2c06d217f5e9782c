"""Lets small posts share an insert, which costs about the same for two records as for thousands."""

import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from pqmeter_ingest.intake import Receipt, store_together
from pqmeter_store.engine import StoreError
from pqmeter_store.store import Store

MAX_SHARED_BYTES = 256 * 1024

_BATCH_BYTES = 16 * 1024 * 1024
# Every insert makes parts that ClickHouse has to merge, so a busy server spaces them out.
_BUSY_INTERVAL_S = 0.3

_Post = tuple[bytes, Future[Receipt]]


class SharedInserts:
    """A lone post is stored at once. Those that arrive meanwhile go into the next insert."""

    def __init__(self, store: Store, *, source: str) -> None:
        self._store = store
        self._source = source
        self._waiting: deque[_Post] = deque()
        self._lock = threading.Lock()
        self._is_draining = False
        self._thread = ThreadPoolExecutor(1, "shared-inserts")

    def submit(self, lines: bytes) -> Future[Receipt]:
        """The receipt for these lines alone. It comes once they are durable."""
        receipt: Future[Receipt] = Future()
        with self._lock:
            self._waiting.append((lines, receipt))
            if not self._is_draining:
                self._is_draining = True
                self._thread.submit(self._drain)
        return receipt

    def _drain(self) -> None:
        while posts := self._take():
            began = time.monotonic()
            self._store_posts(posts)
            if len(posts) > 1 and sum(len(lines) for lines, _ in posts) < _BATCH_BYTES:
                time.sleep(max(began + _BUSY_INTERVAL_S - time.monotonic(), 0))

    def _take(self) -> list[_Post]:
        posts, size = [], 0
        with self._lock:
            while self._waiting and size < _BATCH_BYTES:
                lines, receipt = self._waiting.popleft()
                if receipt.set_running_or_notify_cancel():
                    posts.append((lines, receipt))
                    size += len(lines)
            self._is_draining = bool(posts)
        return posts

    def _store_posts(self, posts: list[_Post]) -> None:
        try:
            receipts = store_together(self._store, [each for each, _ in posts], source=self._source)
        except BaseException as error:  # A panic in Polars is no Exception.
            if isinstance(error, StoreError) or len(posts) == 1:
                for _, waiting in posts:
                    waiting.set_exception(error)
            else:
                # One post may be the cause, and must not fail the others.
                self._store_posts(posts[: len(posts) // 2])
                self._store_posts(posts[len(posts) // 2 :])
        else:
            for (_, waiting), receipt in zip(posts, receipts, strict=True):
                waiting.set_result(receipt)
