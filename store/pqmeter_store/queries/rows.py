"""Reads connections as the narrow columns that `pqmeter_analysis.summaries` works on."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import polars as pl

from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.terms import ABSENT, FAILED, KEM_OPERATIONS, LOOKED_AT, UNITS
from pqmeter_analysis.summaries.contents import SegmentKey
from pqmeter_analysis.summaries.counts import Counts, ending_of, implied_group
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_store.engine import Engine
from pqmeter_store.queries.contents import Counted
from pqmeter_store.queries.dimensions import Dimension, field_dimension
from pqmeter_store.queries.selection import TIME_US, WEIGHT, Selection
from pqmeter_store.queries.sql import lookup, nanoseconds, select, text
from pqmeter_store.queries.traits import trait
from pqmeter_store.sampling import KEPT_LOTS, LOTS, MANY_CLIENTS

Wanted = Mapping[str, Mapping[int, str | int | None]]

PAGE_ROWS = 2**20 - 1
"""`stable_order` is quickest up to this many."""

_LEAST_LOOK = 125_000
_MOST_LOOK = 2_000_000
_LEAST_LOOK_AN_ARM = 1000
_LOOK_A_PATH = 400
_PAGE_FILL = 0.75
_IDS_A_PAGE = 100
_DRAWS_AT_ONCE = 12_000_000
_ALL_CLIENTS = "1"
# Below this, a handshake's time is mostly computing, and its ratio to the RTT means nothing.
_MIN_RTT_NS = 5_000_000
_WHO = "if(client_key = 0, lot_by_id, bitShiftRight(client_key, 16))"
_LAB_LINK = """nullIf(arrayStringConcat(arrayMap(
    name -> concat(if(name = 'link', '', name || ' '), labels[name]),
    arrayFilter(
        name -> mapContains(labels, name),
        ['link', 'rtt', 'jitter', 'rate', 'uplink', 'loss', 'reorder', 'mtu', 'initcwnd']
    )
), ', '), '')"""
_LAB_CHAIN = "concat(toString(chain_length), ' × ', signature)"
_ALWAYS = ("arm", "duration_ns", "time_us", "rtt_ns", "client_key", "path_key", "lot", "bucket")


@dataclass(frozen=True, kw_only=True)
class Reader:
    """`selection` may be a sample of what was `counted`, and `counts` are of the selection."""

    engine: Engine
    counted: Counted
    selection: Selection
    counts: Mapping[SegmentKey, Mapping[int, Counts]]
    rows: int
    matched: Sequence[Dimension]

    def first_look(self) -> Rows:
        """All the connections, or else a sample by id in which no arm of any segment is thin."""
        columns, selection, condition = dict(self._columns), self.selection, "1"
        if self.rows > 2 * _LEAST_LOOK and self.rows > 2 * (wanted := self._look_rows()):
            usual = self._lots_for(wanted)
            lots, most = self._lots_of_each_row(usual)
            selection, condition = self._for_lots(most), f"lot_by_id < {lots}"
            if most > usual:
                columns["weight"] = f"round({columns.get('weight', 1)} * {LOTS} / {lots})"
        frame = self._read(columns, f"{selection.kept} AND {condition}")
        needed = {*_ALWAYS, *(each.name for each in self.matched)}
        empty = [
            n for n, nulls in frame.null_count().row(0, named=True).items() if nulls == len(frame)
        ]
        return Rows.of(frame.drop(name for name in empty if name not in needed and len(frame)))

    def page_conditions(self) -> list[str]:
        """Ranges of ids that each hold about a page."""
        pages = math.ceil(self.rows / (_PAGE_FILL * PAGE_ROWS))
        lots = self._lots_for(pages * _IDS_A_PAGE)
        some = f"{self._for_lots(lots).kept} AND lot_by_id < {lots}"
        ids = select(self.engine, f"SELECT toString(toUInt128(id)) FROM {some}")
        known = sorted(map(int, ids.to_series()))
        starts = sorted({0, *(known[at * len(known) // pages] for at in range(1, pages) if known)})
        ranges = pairwise([*starts, 2**128])
        return [
            f"toUInt128(id) BETWEEN toUInt128('{first}') AND toUInt128('{end - 1}')"
            for first, end in ranges
        ]

    def page(self, names: Collection[str], wanted: Wanted, condition: str) -> Rows:
        columns = {name: sql for name, sql in self._columns.items() if name in names}
        for name, values in wanted.items():
            columns[name] = field_dimension(name).place_among(list(values.values()))
        return Rows.of(self._read(columns, f"{self.selection.kept} AND {condition}"), wanted)

    def client_conditions(self) -> list[str]:
        """Sets of clients whose handshakes fit in memory together."""
        full = sum(
            each.count(failed=False) - each.count(failed=False, resumed=True)
            for each in self.counts[None, 0].values()
        )
        splits = max(math.ceil(full / _DRAWS_AT_ONCE), 1)
        each = [f"bitShiftRight(client_key, 23) % {splits} = {at}" for at in range(splits)]
        return each if splits > 1 else [_ALL_CLIENTS]

    def visits(self, condition: str, *, seed: int) -> pl.DataFrame:
        """As `summarise_clients` takes them."""
        selection = self.selection
        keys = {"path_key": selection.path, **self.counted.numbering.columns}
        halves = "bitXor(reinterpretAsUInt64(id), toUInt64(toUInt128(id)))"
        shuffle = f"bitAnd(intHash64({halves} + {seed}), {2**64 - 1 - FAILED})"
        draw = f"bitOr({shuffle}, toUInt64({selection.duration}))"
        sums = {
            "client_key": "any(client_key)",
            "rows": "count()",
            "draws": f"groupArrayIf({draw}, {self._is_full})",
        }
        source = f"{selection.kept} AND client_key != 0 AND {condition} GROUP BY ALL"
        # Every thread would hold every path, which takes too much memory where they are many.
        threads = () if condition == _ALL_CLIENTS else ("max_threads = 1",)
        return self._read(keys | sums, source, *threads)

    @property
    def _is_full(self) -> str:
        return f"(NOT {self.selection.failed} AND {trait('resumed')} != 1)"

    def _read(self, columns: Mapping[str, str], source: str, *settings: str) -> pl.DataFrame:
        # An alias would hide the column of the same name, and a label's name is a user's text.
        listed = ", ".join(f"{sql} AS _{at}" for at, sql in enumerate(columns.values()))
        frame = select(self.engine, f"SELECT {listed} FROM {source}", *settings)
        frame.columns = list(columns)
        return frame

    @cached_property
    def _columns(self) -> dict[str, str]:
        selection, rtt = self.selection, nanoseconds("rtt_us")
        has_trips = (
            f"{self._is_full} AND isNotNull(handshake_us + rtt_us) AND {rtt} >= {_MIN_RTT_NS}"
        )
        columns = {
            **self.counted.numbering.columns,
            "duration_ns": selection.duration,
            "time_us": TIME_US,
            "rtt_ns": _or_absent("rtt_us"),
            "client_key": "client_key",
            "path_key": selection.path,
            "lot": "lot_by_id",
            "bucket": f"toUInt8({_WHO} % {UNITS})",
            "lossless": f"toBool(NOT {selection.failed} AND {trait('lossy')} = 0)",
            "is_probe": "toBool(ifNull(client = vantage, 0))",
            "fell_back": self._fell_back(),
            "round_trips": f"if({has_trips}, {nanoseconds('handshake_us')} / {rtt}, {ABSENT})",
            **{f"{name}_ns": _or_absent(f"{name}_us") for name in KEM_OPERATIONS},
            **({"weight": WEIGHT} if self.counted.is_weighted else {}),
        }
        if selection.side == "server" or "imported" in self.counted.contents.origins:
            columns["unassigned"] = "toBool(labels['assigned'] = 'false')"
            columns["smoothed_rtt"] = "toBool(labels['rtt'] = 'smoothed')"
        if self.counted.contents.in_lab:
            columns |= {"lab_link": _LAB_LINK, "lab_chain": _LAB_CHAIN}
        if taken := [each.name for each in self.matched if each.name in (*columns, "weight")]:
            raise ReportError(f"to match on the label {taken[0]}, write labels.{taken[0]}")
        fields = map(field_dimension, LOOKED_AT)
        return columns | {each.name: each.value for each in (*fields, *self.matched)}

    def _fell_back(self) -> str:
        endings = self.counted.numbering.cells.select("arm", "offered_group", "negotiated_group")
        fallbacks = {
            (arm, negotiated)
            for arm, offered, negotiated in endings.unique().rows()
            if ending_of(offered or implied_group(arm), negotiated) == "classical"
        }
        each = (
            f"(arm = {text(a)} AND ifNull(negotiated_group = {text(n)}, 0))" for a, n in fallbacks
        )
        return f"toBool({' OR '.join(each) or 0})"

    def _look_rows(self) -> int:
        """A fleet of probes needs enough of each path, since any one of them can decide."""
        rows = min(max(self.rows // (LOTS // KEPT_LOTS), _LEAST_LOOK), PAGE_ROWS // 2)
        lots = min(self._lots_for(_LEAST_LOOK), KEPT_LOTS)
        some = f"{self._for_lots(lots).kept} AND lot_by_id < {lots}"
        counts = select(
            self.engine, f"SELECT uniqExact(client_key), uniqExact(path_key) FROM {some}"
        )
        clients, paths = counts.row(0)
        if clients > MANY_CLIENTS:
            return rows
        return max(rows, min(int(paths) * _LOOK_A_PATH, _MOST_LOOK))

    def _lots_for(self, wanted: int, rows: int | None = None) -> int:
        """How many lots by id hold about so many of the rows."""
        lots = self.selection.lots
        among = lots.count if lots.by == "id" else LOTS
        return min(max(among * wanted // (rows or self.rows), 1), among)

    def _lots_of_each_row(self, usual: int) -> tuple[str, int]:
        """As SQL, and the most that it may come to."""
        columns, arms = self.counted.numbering.columns, len(self.counted.contents.arms)
        tables: dict[int | None, dict[int, int]] = {}
        for (breakdown, number), own in self.counts.items():
            for arm, counts in own.items():
                if (lots := self._lots_for(_LEAST_LOOK_AN_ARM, counts.count())) > usual:
                    tables.setdefault(breakdown, {})[number * arms + arm] = lots
        terms = [str(usual)]
        for at, table in tables.items():
            segment = "0" if at is None else columns[f"segment_{at}"]
            terms.append(
                lookup(f"toUInt64({segment} * {arms} + {columns['arm']})", table, 0, "UInt32")
            )
        most = max([usual, *(max(table.values()) for table in tables.values())])
        return f"greatest({', '.join(terms)})", most

    def _for_lots(self, lots: int) -> Selection:
        is_kept = self.counted.has_samples and lots <= KEPT_LOTS
        return replace(self.selection, table="samples") if is_kept else self.selection


def _or_absent(column: str) -> str:
    return f"if(isNull({column}), {ABSENT}, {nanoseconds(column)})"
