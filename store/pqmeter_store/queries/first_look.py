"""Reads the first look: all the connections, or a sample by id in which no part is thin."""

from collections.abc import Sequence

from pqmeter_analysis.model.terms import (
    ABSENT,
    CLIENT,
    FEW_VALUES,
    KEM_OPERATIONS,
    SETTLED_FIELDS,
    UNITS,
)
from pqmeter_analysis.summaries.contents import WHOLE
from pqmeter_analysis.summaries.counts import ending_of, implied_group
from pqmeter_analysis.summaries.look import BAND_BITS, Look
from pqmeter_store.queries.dimensions import Dimension, field_dimension, label_dimension
from pqmeter_store.queries.packed_flags import packed_flag
from pqmeter_store.queries.selection import ID_BITS, TIME_US, WEIGHT
from pqmeter_store.queries.source import Source
from pqmeter_store.queries.sql import lookup, nanoseconds, text
from pqmeter_store.sampling import HASHES, KEPT_HASHES

LOOK_ROWS = 200_000

SHUFFLE = f"intHash64({ID_BITS})"
ID_BUCKET = f"toUInt8({SHUFFLE} % {UNITS})"
CLIENT_BUCKET = f"toUInt8(bitShiftRight(client_key, 16) % {UNITS})"
BUCKET = f"if(client_key = 0, {ID_BUCKET}, {CLIENT_BUCKET})"
# A float's first bits are a rough logarithm, and far quicker than one.
_RTT_BITS = f"reinterpretAsUInt32(toFloat32(clamp({nanoseconds('rtt_us')}, 1000, {10**11})))"
BAND = f"toUInt16(isNotNull(rtt_us) * bitShiftRight({_RTT_BITS}, {23 - BAND_BITS}))"

_MOST_ROWS = 1_000_000
_ROWS_AN_ARM = 1000
_MOST_PROBES, _ROWS_A_PATH = 1000, 150
_FAILURES = 20_000
_MOST_LABELS, _MOST_LABEL_VALUES, _ROWS_A_VALUE = 16, 5000, 10
# Below this, a handshake's time is mostly computing, and its ratio to the RTT means nothing.
_MIN_RTT_NS = 5_000_000
_LAB_LINK = """nullIf(arrayStringConcat(arrayMap(
    name -> concat(if(name = 'link', '', name || ' '), labels[name]),
    arrayFilter(
        name -> mapContains(labels, name),
        ['link', 'rtt', 'jitter', 'rate', 'uplink', 'loss', 'reorder', 'mtu', 'initcwnd']
    )
), ', '), '')"""
_LAB_CHAIN = "concat(toString(chain_length), ' × ', signature)"


def first_look(source: Source, named: Sequence[Dimension]) -> tuple[Look, dict[str, Dimension]]:
    """It has the settled fields, the labels whose values repeat, and whatever else is `named`.

    With it come the dimensions, by the names of its factors.
    """
    rows, weight = source.selection.kept, WEIGHT if source.counted.is_weighted else "65536"
    if source.rows > LOOK_ROWS * 5 // 4:
        hashes, most = _hashes_of_each_row(source)
        rows = f"{source.smallest_with(most).kept} AND lot_by_id < {hashes}"
        weight = f"{weight} * {_hashes_for(source, source.rows)} / {hashes}"
    labels = _small_labels(source, rows)
    fields = map(field_dimension, (*SETTLED_FIELDS, CLIENT, "run"))
    dimensions = {each.name: each for each in (*fields, *labels, *named)}
    values = {name: each.value for name, each in dimensions.items()}
    if source.counted.contents.in_lab:
        values |= {"lab_link": _LAB_LINK, "lab_chain": _LAB_CHAIN}
    columns = _columns(source) | {"weight": f"toFloat64({weight})"}
    # An alias would hide the column of the same name, and a label's name is a user's text.
    listed = (f"{sql} AS _{at}" for at, sql in enumerate([*columns.values(), *values.values()]))
    frame = source.select(f"SELECT {', '.join(listed)} FROM {rows}")
    own, fielded = frame[:, : len(columns)], frame[:, len(columns) :]
    own.columns, fielded.columns = list(columns), list(values)
    return Look.of(own, fielded, labels=[each.name for each in labels]), dimensions


def is_full(source: Source) -> str:
    return f"(NOT {source.selection.failed} AND {packed_flag('resumed')} != 1)"


def _columns(source: Source) -> dict[str, str]:
    selection, rtt = source.selection, nanoseconds("rtt_us")
    has_trips = f"{is_full(source)} AND isNotNull(handshake_us + rtt_us) AND {rtt} >= {_MIN_RTT_NS}"
    trips = f"{nanoseconds('handshake_us')} / {rtt}"
    is_logged = selection.side == "server" or "imported" in source.counted.contents.origins
    return {
        **source.counted.numbering.columns,
        "duration_ns": selection.duration,
        "time_us": TIME_US,
        "band": BAND,
        "client_key": "client_key",
        "path_key": selection.path,
        "shuffle": SHUFFLE,
        "bucket": BUCKET,
        "is_probe": "toBool(ifNull(client = vantage, 0))",
        "unassigned": f"toBool({is_logged:d} AND labels['assigned'] = 'false')",
        "smoothed_rtt": f"toBool({is_logged:d} AND labels['rtt'] = 'smoothed')",
        "fell_back": _fell_back(source),
        "round_trips": f"toFloat32(if({has_trips}, {trips}, {ABSENT}))",
        **{
            f"{name}_ns": f"toFloat32(if(isNull({name}_us), {ABSENT}, {nanoseconds(f'{name}_us')}))"
            for name in KEM_OPERATIONS
        },
    }


def _small_labels(source: Source, rows: str) -> list[Dimension]:
    found = source.select(
        f"""
        SELECT toString(label.1) AS name
        FROM (SELECT arrayJoin(CAST(labels AS Array(Tuple(String, String)))) AS label FROM {rows})
        GROUP BY name
        HAVING uniq(label.2) <= clamp(count() / {_ROWS_A_VALUE}, {FEW_VALUES}, {_MOST_LABEL_VALUES})
        ORDER BY count() DESC, name LIMIT {_MOST_LABELS}
        """
    )
    return [label_dimension(name) for name in sorted(found["name"])]


def _fell_back(source: Source) -> str:
    cells = source.counted.numbering.cells.filter(exclusion=0)
    fallbacks = {
        (arm, negotiated)
        for arm, offered, negotiated in cells["arm", "offered_group", "negotiated_group"]
        .unique()
        .rows()
        if ending_of(offered or implied_group(arm), negotiated) == "classical"
    }
    each = (f"(arm = {text(a)} AND ifNull(negotiated_group = {text(n)}, 0))" for a, n in fallbacks)
    return f"toBool({' OR '.join(each) or 0})"


def _hashes_for(source: Source, wanted: int, rows: int | None = None) -> int:
    """How many hashes by id hold about so many of the rows."""
    hashes = source.selection.hashes
    among = hashes.count if hashes.by == "id" else HASHES
    return min(max(among * wanted // (rows or source.rows), 1), among)


def _hashes_of_each_row(source: Source) -> tuple[str, int]:
    """As SQL, and the most that a success may get. The table of samples has every failure."""
    usual = _hashes_for(source, _usual_rows(source))
    columns, arms = source.counted.numbering.columns, len(source.counted.contents.arms)
    tables: dict[int | None, dict[int, float]] = {}
    for (breakdown, number), own in source.counts.items():
        for arm, counts in own.items():
            if (hashes := _hashes_for(source, _ROWS_AN_ARM, counts.count())) > usual:
                tables.setdefault(breakdown, {})[number * arms + arm] = hashes
    failures = sum(each.count(failed=True) for each in source.counts[WHOLE].values())
    terms = [str(usual), f"{source.selection.failed} * {_hashes_for(source, _FAILURES, failures)}"]
    for at, table in tables.items():
        segment = "0" if at is None else columns[f"segment_{at}"]
        terms.append(lookup(f"{segment} * {arms} + {columns['arm']}", table, 0, "UInt32"))
    most = max([usual, *(max(table.values()) for table in tables.values())])
    return f"greatest({', '.join(terms)})", int(most)


def _usual_rows(source: Source) -> int:
    """A fleet of probes needs enough of each path, since any one of them can decide."""
    hashes = min(_hashes_for(source, LOOK_ROWS), KEPT_HASHES)
    some = f"{source.smallest_with(hashes).kept} AND lot_by_id < {hashes}"
    counts = source.select(f"SELECT uniqExact(client_key), uniqExact(path_key) FROM {some}")
    clients, paths = counts.row(0)
    for_paths = 0 if clients > _MOST_PROBES else min(int(paths) * _ROWS_A_PATH, _MOST_ROWS)
    return max(LOOK_ROWS, for_paths)
