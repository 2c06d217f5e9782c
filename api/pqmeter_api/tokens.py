"""Where bearer tokens come from: the environment, since anyone can list a process's flags."""

import os

READ_VARIABLE = "PQMETER_READ_TOKEN"
WRITE_VARIABLE = "PQMETER_WRITE_TOKEN"
ADMIN_VARIABLE = "PQMETER_ADMIN_TOKEN"
CLIENT_VARIABLE = "PQMETER_TOKEN"


def tokens_in(variable: str) -> tuple[str, ...]:
    """A variable's tokens. Several, between commas, let one be replaced without a gap."""
    return tuple(filter(None, map(str.strip, os.environ.get(variable, "").split(","))))
