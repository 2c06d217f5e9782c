"""This process has four allocators, and none lends another what it has freed."""

import ctypes
import gc
import os
import resource
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine, StoreError

_M_ARENA_MAX = -8


def is_memory_tight() -> bool:
    """Whether this process has any ulimit on memory, or under 4 GB in its container or machine."""
    limits = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError):  # It says "max" where there is no limit.
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes) < 4e9 or any(limit != resource.RLIM_INFINITY for limit in limits)


def keep_address_space_small() -> None:
    """For a long-lived process, before it opens a store. `ulimit -v` counts what is only kept."""
    os.environ.setdefault("JE_MALLOC_CONF", "retain:false")
    pa.set_memory_pool(pa.system_memory_pool())
    with suppress(AttributeError):  # Each of glibc's arenas takes 64 MB, and there are 8 a core.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 4)


def release_memory(engine: Engine) -> None:
    """Gives what is no longer used back to the system."""
    gc.collect()
    if isinstance(engine, EmbeddedEngine):
        with suppress(StoreError):
            engine.execute("SYSTEM JEMALLOC PURGE")
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)
