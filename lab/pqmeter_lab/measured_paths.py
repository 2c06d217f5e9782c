"""The network paths that an experiment's records show, gathered into a few kinds of link."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import polars as pl

from pqmeter_lab.keys import LINK_KEYS, ScenarioError

# What no record measures, and only the lab's own records have as labels.
_LABELLED = ("rate", "uplink", "initcwnd", "mtu")
_MOST_LINKS = 20
_MOST_SETUPS = 8
_LEAST_SHARE = 0.01
# Round trips within this ratio, or this many milliseconds, are one link.
_SIMILAR_RATIO, _SIMILAR_MS = 1.1, 0.3
_SEGMENT_BYTES = 1448
_LONGEST_MS = 60_000


@dataclass(frozen=True, kw_only=True)
class MeasuredLink:
    """`loss` is None where no record counts retransmissions. `setup` holds a scenario's keys."""

    share: float
    rtt_ms: float
    loss: float | None
    setup: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class MeasuredPaths:
    """`timed` of the side's `connections` have a round trip; `by_connect` of them, a connect."""

    side: str
    connections: int
    timed: int
    by_connect: int
    is_emulated: bool
    is_simulated: bool
    links: tuple[MeasuredLink, ...]


@dataclass(frozen=True, kw_only=True)
class _Cell:
    """Connections with nearly the same round trip."""

    setup: tuple[str | None, ...]
    rtt_ms: float
    weight: float
    retransmits: float
    chances: float


def measured_paths(experiment: str, parquet: Iterable[bytes]) -> MeasuredPaths:
    with tempfile.NamedTemporaryFile(prefix="pqmeter-", suffix=".parquet") as file:
        file.writelines(parquet)
        file.flush()
        records = pl.scan_parquet(file.name, glob=False).with_columns(rtt_ms=_round_trip_ms())
        sides = (
            records.group_by("side")
            .agg(
                connections=pl.len(),
                timed=pl.col("rtt_ms").count(),
                by_connect=pl.col("rtt_ms").filter(pl.col("rtt_us").is_null()).count(),
                is_emulated=pl.col("origin").is_in(["emulated", "relay"]).all(),
                is_simulated=(pl.col("origin") == "simulated").any(),
            )
            .sort("timed", "side", descending=[True, False])
            .collect(engine="streaming")
        )
        if sides.is_empty() or not sides["timed"][0]:
            raise ScenarioError(
                f"no record of {experiment} has a round trip (rtt_us) or a connect time; measure "
                "with pqmeter-probe, pqmeter-server or pqmeter-tap over TCP, or give --rtt"
            )
        # Both sides may have recorded the same connections, so only one of them counts.
        side = sides.row(0, named=True)
        own = records.filter(pl.col("side") == side["side"], pl.col("rtt_ms").is_not_null())
        cells = _cells(own, with_labels=side["is_emulated"])
    return MeasuredPaths(**side, links=_links(cells))


def _round_trip_ms() -> pl.Expr:
    """Without the kernel's figure, the connect stands in for it: that takes one round trip."""
    return (pl.coalesce("rtt_us", "connect_us") / 1000).clip(0, _LONGEST_MS)


def _chances() -> pl.Expr:
    """The packets whose loss would have made this side retransmit before it read its counter.

    For a client: the SYN, the SYN-ACK, its hello, the start of the answer, and each request. For a
    server: the SYN-ACK, its flight, and the client's Finished. Most other packets are ACKs, which
    are never sent again, so dividing by all packets would understate the loss.
    """
    is_client = pl.col("side") == "client"
    flight = pl.when(is_client).then("client_hello_bytes").otherwise("handshake_bytes_sent")
    segments = (flight / pl.col("mss").fill_null(_SEGMENT_BYTES).clip(1)).ceil().fill_null(1)
    return segments + pl.when(is_client).then(3 + pl.col("requests").fill_null(0)).otherwise(2)


def _cells(records: pl.LazyFrame, *, with_labels: bool) -> list[_Cell]:
    weight = 1 / pl.col("sample_rate")
    counted = weight * (pl.col("retransmits").is_not_null() & (pl.col("outcome") == "ok"))
    setup = {
        name: pl.col("labels").str.json_path_match(f"$.{name}")
        if with_labels
        else pl.lit(None, pl.String)
        for name in _LABELLED
    }
    table = (
        records.with_columns(**setup, step=((pl.col("rtt_ms") + _SIMILAR_MS).log(1.01)).floor())
        .group_by("step", *_LABELLED)
        .agg(
            pl.col("rtt_ms").median(),
            weight=weight.sum(),
            retransmits=(counted * pl.col("retransmits")).sum(),
            chances=(counted * (_chances() + pl.col("retransmits"))).sum(),
        )
        .sort("rtt_ms", *_LABELLED)
        .drop("step")
        .collect(engine="streaming")
    )
    return [
        _Cell(setup=tuple(row.pop(name) for name in _LABELLED), **row)
        for row in table.iter_rows(named=True)
    ]


def _links(cells: Sequence[_Cell]) -> tuple[MeasuredLink, ...]:
    """As narrow as they can be, while there are few enough of them."""
    total = sum(cell.weight for cell in cells)
    kinds = [list(cells)]
    if len({cell.setup for cell in cells}) <= _MOST_SETUPS:
        ordered = sorted(cells, key=lambda cell: str(cell.setup))
        kinds = [list(same) for _, same in groupby(ordered, key=lambda cell: cell.setup)]
    ratio = _SIMILAR_RATIO
    while True:
        runs = [run for kind in kinds for run in _runs(kind, ratio, _LEAST_SHARE * total)]
        if len(runs) <= _MOST_LINKS:
            return tuple(sorted((_link(run, total) for run in runs), key=lambda link: link.rtt_ms))
        ratio *= 1.02


def _runs(cells: Sequence[_Cell], ratio: float, least_weight: float) -> Iterator[list[_Cell]]:
    """Cuts cells, in the order of their round trips. A run too light for a link joins the next."""
    left = sum(cell.weight for cell in cells)
    run: list[_Cell] = []
    weight = start_ms = 0.0
    for cell in cells:
        if weight < least_weight:
            start_ms = cell.rtt_ms
        elif cell.rtt_ms > start_ms * ratio + _SIMILAR_MS and left >= least_weight:
            yield run
            run, weight, start_ms = [], 0, cell.rtt_ms
        run.append(cell)
        weight, left = weight + cell.weight, left - cell.weight
    yield run


def _link(run: Sequence[_Cell], total: float) -> MeasuredLink:
    reached = list(accumulate(cell.weight for cell in run))
    middle = next(
        cell for cell, so_far in zip(run, reached, strict=True) if so_far >= reached[-1] / 2
    )
    chances = sum(cell.chances for cell in run)
    labels = zip(_LABELLED, middle.setup, strict=True)
    return MeasuredLink(
        share=reached[-1] / total,
        rtt_ms=middle.rtt_ms,
        loss=sum(cell.retransmits for cell in run) / chances if chances else None,
        setup={name: text for name, text in labels if text and _is_setting(name, text)},
    )


def _is_setting(name: str, text: str) -> bool:
    try:
        LINK_KEYS[name].read(text)
    except ValueError:
        return False
    return True
