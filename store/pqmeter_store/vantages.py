"""When each vantage was last heard from."""

from dataclasses import dataclass
from datetime import datetime

from pqmeter_store.engine import Engine

DEFAULT_QUIET_AFTER_S = 300

IS_HEARD = "vantage IS NOT NULL AND ifNull(origin, '') NOT IN ('imported', 'simulated')"
"""Whether a record was sent by a vantage that is expected to send more."""


@dataclass(frozen=True)
class Vantage:
    """`last_seen` is by the store's clock, and `last_ts` by the vantage's own."""

    vantage: str
    records: int
    last_seen: datetime
    last_ts: datetime | None
    silent_s: float
    quiet: bool


def list_vantages(engine: Engine, *, quiet_after_s: int) -> list[Vantage]:
    """Every vantage that has sent a record, the longest silent first."""
    rows = engine.query(
        "SELECT vantage, count() AS records, max(stored_at) AS last_seen, max(ts) AS last_ts, "
        "dateDiff('millisecond', last_seen, now64(6)) / 1000 AS silent_s, "
        "toBool(silent_s >= {quiet_after_s:UInt32}) AS quiet "
        f"FROM records FINAL WHERE {IS_HEARD} "
        "GROUP BY vantage ORDER BY last_seen, vantage",
        {"quiet_after_s": quiet_after_s},
    )
    return [Vantage(**row) for row in rows.iter_rows(named=True)]
