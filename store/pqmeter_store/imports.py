"""What the store holds of earlier imports, for comparing a staged file with them.

The ids of a table's records are version 8 UUIDs: a prefix that they share, and each one's place in
the file. So every release's imports can be told apart, with no list of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from pqmeter_store.engine import Engine
from pqmeter_store.record import FIELD_BY_NAME, FIELDS

IS_FROM_A_TABLE = (
    "bitAnd(bitShiftRight(toUInt128(id), 76), 15) = 8 "
    "AND bitAnd(bitShiftRight(toUInt128(id), 36), 4095) = 0"
)
IMPORT_NAME = "substring(toString(id), 1, 13)"
"""What `pqmeter delete --import` calls an import."""

_PREFIX = "substring(toString(id), 1, 24)"
_PLACE = "toUInt64OrZero(substring(toString(id), 25))"
_TIMING = "coalesce(handshake_us, ttfb_us, ttlb_us, connect_us, 0)"
_TIMINGS = f"""
    cityHash64(lower(normalizeUTF8NFC(CAST(arm AS String)))) AS arm_code,
    toInt64({_TIMING} * 1000) AS ns, toUnixTimestamp64Micro(ts) AS time_us,
    toInt64(ifNull(dns_us + connect_us + handshake_us, 0) * 1000) AS since_start_ns"""
# Pseudonyms differ from key to key, and releases differ in whether these two are also labels.
_SAID_ELSEWHERE = ("transport", "alert")
_COMPARED = [each.name for each in FIELDS if each.name not in ("id", "client", "labels")]
_CONTENT = (
    f"replaceRegexpAll(normalizeUTF8NFC(toString(({_PLACE}, "
    f"{', '.join(name for name in _COMPARED if name not in _SAID_ELSEWHERE)}, "
    f"mapFilter((name, _) -> lower(name) NOT IN {_SAID_ELSEWHERE}, labels)"
    "))), '[0-9a-f]{16}', '')"
)
_IS_FROM_PACKETS = "side = 'server' AND ts IS NOT NULL AND client_hello_bytes IS NOT NULL"
_PACKETS = "cityHash64(toString((experiment, ts, handshake_us, client_hello_bytes, outcome)))"


@dataclass(frozen=True)
class EarlierImport:
    prefix: str
    experiment: str
    records: int
    stored_at: datetime

    @property
    def name(self) -> str:
        return self.prefix[:13]


def _listed(experiments: Sequence[str]) -> str:
    """Their names have passed the record's rules, which allow no quote."""
    return f"experiment IN ({', '.join(map(repr, experiments))})"


def count_records(engine: Engine, experiments: Sequence[str]) -> int:
    if not experiments:
        return 0
    return int(
        engine.query(f"SELECT count() FROM records FINAL WHERE {_listed(experiments)}").item()
    )


class Comparison:
    """A staged file beside the stored records of its experiments."""

    def __init__(self, engine: Engine, staged: str, experiments: Sequence[str]) -> None:
        self._engine, self._staged = engine, staged
        self._stored = f"records FINAL WHERE {_listed(experiments)}"

    def _of(self, earlier: EarlierImport) -> str:
        return f"{self._stored} AND {IS_FROM_A_TABLE} AND {_PREFIX} = '{earlier.prefix}'"

    def _span(self, condition: str = "1") -> tuple[int | None, int | None]:
        time = "toUnixTimestamp64Micro(ts)"
        sql = f"SELECT min({time}), max({time}) FROM {self._staged} WHERE {condition}"
        first, last = self._engine.query(sql).row(0)
        return first, last

    def staged_prefixes(self) -> set[str]:
        sql = f"SELECT DISTINCT {_PREFIX} FROM {self._staged} WHERE {IS_FROM_A_TABLE}"
        return set(self._engine.query(sql).to_series())

    def earlier_imports(self) -> list[EarlierImport]:
        """Those that are not known to be from another time, the largest first."""
        first, last = self._span()
        time = "toUnixTimestamp64Micro(ts)"
        overlaps = f"ifNull(min({time}) <= {last} AND max({time}) >= {first}, 1)" if first else "1"
        rows = self._engine.query(
            f"SELECT {_PREFIX} AS prefix, min(experiment) AS name, count() AS size, "
            f"min(stored_at) AS since FROM {self._stored} AND {IS_FROM_A_TABLE} "
            f"GROUP BY prefix HAVING {overlaps} ORDER BY size DESC, prefix"
        )
        return [EarlierImport(*row) for row in rows.iter_rows()]

    def staged_timings(self, *, first: int, limit: int) -> pl.DataFrame:
        """In the file's order, from its record number `first` on."""
        return self._engine.query(
            f"SELECT {_TIMINGS} FROM {self._staged} ORDER BY toUInt128(id) "
            f"LIMIT {limit} OFFSET {first}"
        )

    def earlier_timings(
        self, imports: Sequence[EarlierImport], *, limit: int
    ) -> dict[str, pl.DataFrame]:
        """The first `limit` of each import, by its prefix."""
        rows = self._engine.query(
            f"SELECT {_PREFIX} AS prefix, {_PLACE} AS place, {_TIMINGS} FROM {self._stored} "
            f"AND {IS_FROM_A_TABLE} AND place < {limit} "
            f"AND prefix IN ({', '.join(repr(each.prefix) for each in imports)})"
        )
        parts = rows.sort("place").partition_by("prefix")
        return {part["prefix"][0]: part for part in parts}

    def begin_alike(self, earlier: EarlierImport, count: int, *, with_clients: bool) -> bool:
        """Whether the first `count` records of both are the same in every field."""
        client = "ifNull(client, '')" if with_clients else "isNull(client)"
        digest = f"SELECT count(), sum(cityHash64({_CONTENT}, {client}))"
        first, second = (
            self._engine.query(f"{digest} FROM {source} AND {_PLACE} < {count}").row(0)
            for source in (self._of(earlier), f"{self._staged} WHERE 1")
        )
        return first == second

    def contradicts(self, earlier: EarlierImport, targets: Sequence[str]) -> str | None:
        """The first of these fields or `labels.NAME` for which the two have different values."""
        for target in targets:
            value = f"toString({target})" if target in FIELD_BY_NAME else "labels[{label:String}]"
            label: Mapping[str, str] = {"label": target.removeprefix("labels.")}
            select = f"SELECT DISTINCT ifNull({value}, '') FROM"
            theirs, own = (
                set(self._engine.query(f"{select} {source} LIMIT 1000", label).to_series())
                for source in (self._of(earlier), self._staged)
            )
            # Naming a run says that these are other connections, even if the earlier had none.
            if not own & theirs and (theirs != {""} or target == "run"):
                return target
        return None

    def seen_in_packets(self) -> str | None:
        """A condition for the staged connections that a tap has stored before, under any id.

        No two handshakes begin in the same microsecond, take as long and have hellos as large.
        """
        first, last = self._span(_IS_FROM_PACKETS)
        if first is None:
            return None
        span = f"ts BETWEEN fromUnixTimestamp64Micro({first}) AND fromUnixTimestamp64Micro({last})"

        def once_in(source: str) -> str:
            return (
                f"SELECT {_PACKETS} AS packets FROM {source} AND {_IS_FROM_PACKETS} AND {span} "
                "GROUP BY packets HAVING count() = 1"
            )

        condition = (
            f"({_IS_FROM_PACKETS} AND {_PACKETS} IN ({once_in(self._stored)}) "
            f"AND {_PACKETS} IN ({once_in(f'{self._staged} WHERE 1')}))"
        )
        found = self._engine.query(f"SELECT 1 FROM {self._staged} WHERE {condition} LIMIT 1")
        return condition if found.height else None


def as_continuation(earlier: EarlierImport) -> dict[str, str]:
    """The arguments of `Staging.rewrite` that keep only the rows after the earlier import's."""
    return {
        "where": f"{_PLACE} >= {earlier.records}",
        "new_id": f"toUUID(concat('{earlier.prefix}', substring(toString(id), 25)))",
    }
