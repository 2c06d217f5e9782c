"""Where downloads and other slow-to-make files are kept between runs."""

import os
from pathlib import Path


def cache_directory() -> Path:
    """The cache's root, created if missing."""
    if chosen := os.environ.get("PQMETER_CACHE"):
        directory = Path(chosen)
    else:
        directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pqmeter"
    directory.mkdir(parents=True, exist_ok=True)
    return directory.resolve()
