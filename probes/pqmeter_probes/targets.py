"""The targets that a user named. The probe parses them, so that there is one syntax."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pqmeter_probes.probe import PROBE
from pqmeter_probes.programs import ProgramUsageError, run_program
from pqmeter_probes.text_files import read_text


@dataclass(frozen=True, kw_only=True)
class Target:
    """`text` is as in a record, never with a password. `starttls` is smtp, postgres or empty."""

    text: str
    host: str
    port: int
    starttls: str


def read_targets(words: Sequence[str], files: Sequence[str]) -> list[Target]:
    """Those on the command line, then those in the files. Each server comes once."""
    found = _listed([f"--target={word}" for word in words]) if words else []
    for name in files:
        try:
            found += _listed(["--targets=-"], text=read_text(name), source=name)
        except OSError as error:
            raise ProgramUsageError(f"cannot read --targets {name}: {error.strerror}") from None
    servers: dict[tuple[str, str, int], Target] = {}
    for target in found:
        servers.setdefault((target.starttls, target.host.lower(), target.port), target)
    return list(servers.values())


def _listed(flags: Sequence[str], *, text: str = "", source: str = "") -> list[Target]:
    try:
        lines = run_program(PROBE, ["--list-targets", *flags], feed=text).splitlines()
    except ProgramUsageError as error:
        message = re.sub(rf"(?m)^{PROBE}: ", "", str(error)).replace("--target ", "the target ")
        raise ProgramUsageError(re.sub(r"(?m)^-(?=[, ])", lambda _: source, message)) from None
    return [Target(**json.loads(line)) for line in lines]
