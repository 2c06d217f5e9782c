"""This process has four allocators, and none lends another what it has freed."""

import ctypes
import gc
import os
from contextlib import suppress
from pathlib import Path

from pqmeter_store.address_space import has_memory_ulimit
from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine, StoreError


def is_memory_tight() -> bool:
    """Whether this process has any ulimit on memory, or under 4 GB in its container or machine."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError):  # It says "max" where there is no limit.
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes) < 4e9 or has_memory_ulimit()


def release_memory(engine: Engine) -> None:
    """Gives what is no longer used back to the system."""
    gc.collect()
    if isinstance(engine, EmbeddedEngine):
        with suppress(StoreError):
            engine.execute("SYSTEM JEMALLOC PURGE")
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)
