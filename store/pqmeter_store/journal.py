"""Makes a change of several statements all or nothing, whenever its process is killed.

The change is first written down, in one insert. From then on it counts as made: whoever finds it
in the journal carries it out before reading. So each of its steps must be safe to repeat.
"""

import json
import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from pqmeter_store.engine import Engine, StoreError

Work = Mapping[str, Any]

# Within one process, a reader waits for a change that is under way instead of repeating it.
_UNDER_WAY = threading.RLock()


def _write(engine: Engine, entry: str, work: Work | None) -> None:
    row = pl.DataFrame({"id": entry, "work": json.dumps(work), "done": work is None})
    engine.insert("journal", row, {"id": "id", "work": "work", "done": "toUInt8(done)"})


def _unfinished(engine: Engine) -> dict[str, Work]:
    rows = engine.query("SELECT id, work FROM journal FINAL WHERE NOT done")
    return {entry: json.loads(work) for entry, work in rows.iter_rows()}


def _finish(engine: Engine, entry: str, carry_out: Callable[[], None]) -> None:
    try:
        carry_out()
        _write(engine, entry, None)
    except StoreError as error:
        with suppress(StoreError):
            if entry not in _unfinished(engine):
                return  # Another process has finished it, and cleared up under this one.
        raise StoreError(
            f"{error}\nAn import or a deletion is unfinished. The next command finishes it, once "
            "that cause is mended."
        ) from error


def commit(engine: Engine, work: Work, carry_out: Callable[[], None]) -> None:
    """Writes the work down, and carries it out."""
    with _UNDER_WAY:
        _write(engine, entry := uuid.uuid4().hex, work)
        _finish(engine, entry, carry_out)


def finish_all(engine: Engine, carry_out: Callable[[Work], None]) -> None:
    """Carries out whatever has been written down and is not done."""
    if _unfinished(engine):
        with _UNDER_WAY:
            for entry, work in _unfinished(engine).items():
                _finish(engine, entry, partial(carry_out, work))
