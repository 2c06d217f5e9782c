"""`ulimit -v` counts what an allocator has only reserved, and they reserve gigabytes.

This module loads no library, since Arrow and Polars read their settings as they load.
"""

import ctypes
import os
import resource
from contextlib import suppress

_M_ARENA_MAX = -8
_SETTINGS = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_MALLOC_CONF": "retain:false",  # ClickHouse's jemalloc,
    "_RJEM_MALLOC_CONF": "retain:false",  # and Polars'.
}


def has_memory_ulimit() -> bool:
    limits = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return any(limit != resource.RLIM_INFINITY for limit in limits)


def keep_address_space_small() -> None:
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    with suppress(AttributeError):  # Each of glibc's arenas takes 64 MB, and there are 8 a core.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 4)
