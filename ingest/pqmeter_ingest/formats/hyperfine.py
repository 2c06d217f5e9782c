"""hyperfine's `--export-json`: for each command, the seconds and the exit code of every run."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from pqmeter_ingest.formats.curl import outcome_of_exit_code
from pqmeter_ingest.formats.json_tool import JsonTool
from pqmeter_ingest.formats.requests import Cells, milliseconds
from pqmeter_ingest.tables.nesting import Row

_GROUP = re.compile(r"""(?<!\S)--?(?:curves|groups)[ =]['"]?([^\s'"]+)""")


def _arm_of(command: str, commands: list[str]) -> str:
    """The group that it names, or else the words in which it differs from the other commands."""
    groups = [found[1] for each in commands if (found := _GROUP.search(each))]
    if len(set(groups)) == len(set(commands)):
        return groups[commands.index(command)]
    shared = set.intersection(*(set(each.split()) for each in commands))
    own = {each: " ".join(w for w in each.split() if w not in shared) for each in commands}
    return own[command] if all(own.values()) and len({*own.values()}) == len(own) else command


def _runs(row: Row) -> Iterator[Cells]:
    results = row.get("results") or []
    commands = [result["command"] for result in results]
    for command, result in zip(commands, results, strict=True):
        times = result["times"]
        named = {f"labels.{name}": str(text) for name, text in result.get("parameters", {}).items()}
        cells = {"arm": _arm_of(command, commands), **named}
        for seconds, code in zip_longest(times, result.get("exit_codes") or [0] * len(times)):
            code = code if code is None else int(code)
            if code == 0:
                yield {**cells, "outcome": "ok", "ttlb": milliseconds(float(seconds) * 1000)}
            else:
                is_curl = re.match(r"(\S*/)?curl ", command)
                outcome = outcome_of_exit_code(str(code)) if is_curl else "other"
                error = "a signal ended it" if code is None else f"exit status {code}"
                yield {**cells, "outcome": outcome, "error": error}


TOOL = JsonTool(
    name="hyperfine's results",
    keys=("results", "command", "stddev", "times"),
    copied={},
    connections=_runs,
    timers={"results.command": "arm", "results.times": "ttlb", "results.exit_codes": "outcome"},
    note="hyperfine times a whole command, its start included, so these times are ttlb. Report "
    "on them with --metric ttlb.",
)
