"""The records that one report reads: counted, frozen in time, and perhaps sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from pqmeter_analysis.model.report import Sample
from pqmeter_analysis.summaries.contents import WHOLE, SegmentKey
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_store.engine import Engine
from pqmeter_store.queries.contents import Counted, count_rows
from pqmeter_store.queries.counting import count_cells
from pqmeter_store.queries.selection import Selection
from pqmeter_store.queries.sql import select, text
from pqmeter_store.sampling import HASHES, KEPT_HASHES, MANY_CLIENTS, HashRange
from pqmeter_store.tables import Tables, local_name

Columns = Mapping[str, str]
"""SQL expressions by their names."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """`selection` may be a sample of what was `counted`, and `counts` are of the selection."""

    engine: Engine
    counted: Counted
    selection: Selection
    counts: Mapping[SegmentKey, Mapping[int, Counts]]

    @classmethod
    def of(cls, engine: Engine, counted: Counted, at_most: int | None) -> "Source":
        contents = counted.contents
        source = cls(
            engine=engine, counted=counted, selection=counted.selection, counts=contents.counts
        )
        if not at_most:
            return source
        if contents.rows > at_most:
            by_client = source.rough_clients > MANY_CLIENTS
            hashes = HashRange(
                "client" if by_client else "id", max(HASHES * at_most // contents.rows, 1)
            )
            source = replace(
                source, selection=replace(source.smallest_with(hashes.count), hashes=hashes)
            )
        cells = count_cells(engine, source.selection, counted.numbering.dimensions, with_bytes=True)
        return replace(source, counts=counted.numbering.counts(cells))

    @cached_property
    def rows(self) -> int:
        return sum(each.count() for each in self.counts[WHOLE].values())

    @property
    def sample(self) -> Sample | None:
        hashes, rows = self.selection.hashes, self.counted.contents.rows
        return Sample(records=self.rows, of=rows, by=hashes.by) if hashes.count < HASHES else None

    @cached_property
    def rough_clients(self) -> int:
        """Of all that was counted, from a thirty-second of the clients."""
        table = "samples" if self.counted.has_samples else "records"
        some = replace(self.counted.selection, hashes=HashRange("client", KEPT_HASHES), table=table)
        found = select(
            self.engine, f"SELECT uniqExact(client_key) FROM {some.kept} AND client_key != 0"
        )
        return int(found.item()) * HASHES // KEPT_HASHES

    @property
    def segments(self) -> str:
        """The SQL of a record's places in `Contents.segment_keys`, from its `segment_N`."""
        keys = self.counted.contents.segment_keys
        own = [
            f"{place} + segment_{at}"
            for place, (at, n) in enumerate(keys)
            if at is not None and not n
        ]
        return f"arrayJoin([0, {', '.join(f'toUInt16({each})' for each in own)}])" if own else "0"

    def smallest_with(self, hashes: int) -> Selection:
        """The selection, in the smallest table that has all records of so many hashes."""
        is_kept = self.counted.has_samples and hashes <= KEPT_HASHES
        return replace(self.selection, table="samples") if is_kept else self.selection

    def staged(self, first: Columns, *later: Columns) -> str:
        """What follows FROM: the kept records, with columns that each build on those before.

        On a cluster, the shards work these out, and so also the sums of the query around them.
        """
        cluster, selection = self._cluster, self.selection
        if cluster:
            selection = replace(selection, table=f"{cluster[1]}.{local_name(selection.table)}")
        sql = f"SELECT {_listed(first)} FROM {selection.kept}"
        for stage in filter(None, later):
            sql = f"SELECT *, {_listed(stage)} FROM ({sql})"
        return f"cluster({text(cluster[0])}, view({sql}))" if cluster else f"({sql})"

    def select(self, sql: str, *settings: str) -> pl.DataFrame:
        return select(self.engine, sql, *settings)

    def is_unchanged(self) -> bool:
        counted = self.counted
        if self.selection.table == "samples":
            kept = int(counted.numbering.cells["kept"].sum())
            return count_rows(self.engine, replace(counted.selection, table="samples")) == kept
        return count_rows(self.engine, counted.selection) == counted.selected_rows

    @cached_property
    def _cluster(self) -> Sequence[str]:
        """Its name and the database's, or nothing."""
        database, engine = self.engine.query(
            "SELECT database, engine_full FROM system.tables "
            "WHERE database = currentDatabase() AND name = 'records'"
        ).row(0)
        name = Tables({"records": engine}).cluster
        return (name, f"`{database.replace('`', '``')}`") if name else ()


def _listed(columns: Columns) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
