"""This process has four allocators, and none lends another what it has freed."""

import ctypes
import gc
import os
from contextlib import suppress

import pyarrow as pa

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine, StoreError


def keep_address_space_small() -> None:
    """For a long-lived process, before it opens a store. `ulimit -v` counts what is only kept."""
    os.environ.setdefault("JE_MALLOC_CONF", "retain:false")
    pa.set_memory_pool(pa.system_memory_pool())


def release_memory(engine: Engine) -> None:
    """Gives what is no longer used back to the system."""
    gc.collect()
    if isinstance(engine, EmbeddedEngine):
        with suppress(StoreError):
            engine.execute("SYSTEM JEMALLOC PURGE")
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)
