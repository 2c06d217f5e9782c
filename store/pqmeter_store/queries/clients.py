"""Counts each segment's clients, and finds the least time of each arm on each path."""

from collections import Counter

import polars as pl

from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.contents import SegmentKey
from pqmeter_store.queries.first_look import is_full
from pqmeter_store.queries.selection import ID_BITS
from pqmeter_store.queries.source import Source
from pqmeter_store.sampling import HASHES, MANY_CLIENTS

_MOST_CLIENTS = 100_000
_MOST_ROWS = 1_000_000
_MOST_HANDSHAKES = 1000  # Of one arm on one path. The least of more would hardly be less.


def read_clients(
    source: Source, *, baseline: int, seed: int
) -> tuple[dict[SegmentKey, Clients], float]:
    """Also the share of the clients that the least times come from."""
    among = source.selection.hashes.count if source.selection.hashes.by == "client" else HASHES
    hashes = among
    if source.rows > _MOST_CLIENTS and (clients := source.rough_clients * among / HASHES):
        share = max(MANY_CLIENTS / clients, _MOST_ROWS / source.rows)
        hashes = max(int(among * min(share, _MOST_CLIENTS / clients, 1)), 1)
    counts = _count(source)
    paths = (
        _paths(source, hashes, baseline, seed).partition_by("segment", as_dict=True)
        if len(counts)
        else {}
    )
    found = {}
    for (segment,), own in counts.group_by("segment"):
        by_arm = Counter(dict(own["arm", "clients"].iter_rows()))
        key = source.counted.contents.segment_keys[segment]
        found[key] = Clients(by_arm.pop(-1), by_arm, paths.get((segment,)))
    return found, hashes / among


def _numbers(source: Source) -> dict[str, str]:
    columns = dict(source.counted.numbering.columns)
    return {"own_arm": columns.pop("arm"), **columns}


def _count(source: Source) -> pl.DataFrame:
    """The arm -1 is for all arms together."""
    columns = _numbers(source)
    listed = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
    return source.select(
        f"""
        SELECT {source.segments} AS segment, arrayJoin([-1, own_arm]) AS arm,
            uniqExact(client_key) AS clients
        FROM (
            SELECT client_key, {listed} FROM {source.selection.kept} AND client_key != 0
            GROUP BY ALL
        )
        GROUP BY ALL
        """
    )


def _paths(source: Source, hashes: int, baseline: int, seed: int) -> pl.DataFrame:
    """A minimum falls as the count grows, so the larger arm keeps as many as the smaller has.

    A draw is a duration whose upper bits are a seeded hash of the record's id. Sorting then
    shuffles a path's draws, and the first n of them are a fair choice of n.
    """
    selection, columns = source.smallest_with(hashes), _numbers(source)
    shuffle = f"bitAnd(intHash64({ID_BITS} + {seed}), {2**64 - 1 - FAILED})"
    segments = "".join(f"{sql} AS {name}, " for name, sql in columns.items())

    def least(draws: str, skipped: str, count: str) -> str:
        return f"toInt64(arrayMin(arraySlice({draws}, {skipped} + 1, {count})))"

    return source.select(
        f"""
        SELECT segment, path, who AS client, own.1 AS arm, own.2 AS rows,
            toUInt16(length(own.3)) AS handshakes,
            toUInt16(least(handshakes, length(theirs))) AS shared,
            {least("own.3", "0", "shared")} - {least("theirs", "0", "shared")} AS difference_ns,
            {least("theirs", "0", "half")} - {least("theirs", "half", "half")} AS noise_ns
        FROM (
            SELECT segment, path, any(client_key) AS who,
                groupArray((own_arm, count, draws)) AS each_arm,
                anyIf(draws, own_arm = {baseline}) AS theirs, intDiv(length(theirs), 2) AS half
            FROM (
                SELECT {source.segments} AS segment, path, own_arm,
                    any(who) AS client_key, sum(count) AS count,
                    arrayMap(
                        draw -> bitAnd(draw, {FAILED}),
                        arraySlice(arraySort(groupArrayArray(draws)), 1, {_MOST_HANDSHAKES})
                    ) AS draws
                FROM (
                    SELECT {segments}{selection.path} AS path,
                        any(client_key) AS who, count() AS count,
                        groupArraySortedIf({_MOST_HANDSHAKES})(
                            bitOr({shuffle}, toUInt64({selection.duration})), {is_full(source)}
                        ) AS draws
                    FROM {selection.kept} AND client_key != 0 AND lot_by_client < {hashes}
                    GROUP BY path, {", ".join(columns)}
                )
                GROUP BY segment, path, own_arm
            )
            GROUP BY segment, path
        )
        ARRAY JOIN each_arm AS own
        """,
        "prefer_column_name_to_alias = 1",
    )
