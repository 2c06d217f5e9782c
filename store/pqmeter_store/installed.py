"""Finds the data that the build installs beside the code."""

from importlib.metadata import distribution
from pathlib import Path


def installed_folder(name: str) -> Path:
    """`migrations` or `dashboards`. In a checkout, `make build` renews them."""
    return Path(str(distribution("pqmeter").locate_file(f"pqmeter_data/{name}")))
