"""Reports on simulated records without a store.

Polars does here what the store does in SQL: it counts, and lays out the columns. All that follows
is the product's own code. A test holds the two ways to the same report.
"""

from collections import Counter

import numpy as np
import polars as pl

from pqmeter_analysis.assembly.report import build_report
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_analysis.model.terms import ABSENT, FAILED, KEM_OPERATIONS, LOOKED_AT, UNITS
from pqmeter_analysis.planning.baseline import choose_baseline
from pqmeter_analysis.planning.planner import make_plan
from pqmeter_analysis.summaries.contents import WHOLE, ArmFacts, Breakdown, Cause, Contents
from pqmeter_analysis.summaries.counts import Counts, Kind, ending_of
from pqmeter_analysis.summaries.outages import find_outages, suspect_places
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.summaries.summing import count_strata, tally, weights_of
from pqmeter_analysis.summaries.visits import summarise_clients
from pqmeter_store.record import SCHEMA

_DEFAULTS = {"outcome": "ok", "side": "client", "sample_rate": 1.0}
_KIND = ("outcome", "failed", "hello_retry", "resumed", "lossy")
_KEY = 2**64 - 2**16


def report_of(records: pl.DataFrame, **given) -> Report:
    """On handshakes, without filters. Records may lack fields. Arm A is the baseline."""
    options = ReportOptions.of(**({"baseline": "A"} | given))
    return build_report(summaries_of(records, options), 0 if options.by else None)


def summaries_of(records: pl.DataFrame, options: ReportOptions) -> Summaries:
    frame, contents = laid_out(records, options)
    baseline, _ = choose_baseline(contents, options.baseline)
    rows = rows_of(frame)
    plan = make_plan(rows, contents, options, baseline=baseline, rows=len(rows))
    strata = count_strata(plan, rows)
    return Summaries(
        options=options,
        contents=contents,
        plan=plan,
        sizes=contents.counts,
        clients=clients_of(frame, len(contents.breakdowns), baseline),
        strata=strata,
        tallies=tally(plan, weights_of(strata), rows),
    )


def rows_of(frame: pl.DataFrame) -> Rows:
    return Rows.of(frame.drop(name for name in LOOKED_AT if frame[name].null_count() == len(frame)))


def clients_of(frame: pl.DataFrame, breakdowns: int, baseline: int):
    is_full = ~pl.col("failed") & pl.col("resumed").ne_missing(True)
    named = frame.filter(pl.col("client_key") != 0)
    visits = named.group_by("path_key", "client_key", "arm", "^segment_.*$").agg(
        rows=pl.len(), draws=pl.col("draw").filter(is_full)
    )
    return summarise_clients(visits, breakdowns=breakdowns, baseline=baseline)


def laid_out(records: pl.DataFrame, options: ReportOptions) -> tuple[pl.DataFrame, Contents]:
    """The connections that are kept, in the columns of `Rows`, and what they hold."""
    missing = [name for name in SCHEMA if name not in records]
    records = records.cast({name: SCHEMA[name] for name in records.columns}).with_columns(
        pl.lit(_DEFAULTS.get(name), SCHEMA[name]).alias(name) for name in missing
    )
    names = sorted(records["arm"].unique())
    frame = _columns(records, names, options.seed)
    frame = frame.with_columns(in_outage=_in_outage(frame, names))
    breakdowns = []
    if options.by:
        values = frame.select(options.by).unique().sort(pl.all(), nulls_last=True)
        numbered = values.with_row_index("segment_0").cast({"segment_0": pl.Int16})
        frame = frame.join(numbered, on=options.by, nulls_equal=True, maintain_order="left")
        breakdowns = [Breakdown(options.by, tuple(values.rows()))]
    kept = frame.filter(~pl.col("in_outage"))
    counts = {WHOLE: _counts(kept)}
    for (number,), own in kept.group_by("segment_0") if options.by else ():
        counts[0, number] = _counts(own)
    facts = frame.group_by("arm").agg(
        pl.col("offered_group", "kem_path", "transport").drop_nulls().unique().sort()
    )
    causes = frame.filter("failed").group_by("arm", "outcome", "error", "in_outage").len()
    contents = Contents(
        experiment="simulated",
        side=frame["side"][0],
        arms=tuple(ArmFacts(names[at], *map(tuple, rest)) for at, *rest in sorted(facts.rows())),
        counts=counts,
        breakdowns=breakdowns,
        set_aside={"outage": _counts(frame.filter("in_outage"))} if len(kept) < len(frame) else {},
        causes=Counter({Cause(*cause): rows for *cause, rows in causes.rows()}),
        named_baselines=tuple(sorted(frame["baseline"].drop_nulls().unique())),
        origins=tuple(sorted(frame["origin"].drop_nulls().unique())),
        first=kept["ts"].min(),
        last=kept["ts"].max(),
    )
    return kept, contents


def _columns(records: pl.DataFrame, names: list[str], seed: int) -> pl.DataFrame:
    def nanoseconds(name):
        return (pl.col(name) * 1000).round().cast(pl.Int64).fill_null(ABSENT)

    def key(*fields):
        return pl.struct(fields).hash() & _KEY

    def label(name, value):
        return pl.col("labels").str.json_path_match(f"$.{name}").eq_missing(value)

    failed = (pl.col("outcome") != "ok") & pl.col("handshake_us").is_null()
    losses = pl.col("retransmits", "out_of_order")
    lossy = pl.when(pl.any_horizontal(losses.is_not_null())).then(pl.sum_horizontal(losses) > 0)
    trips = pl.col("handshake_us") / pl.col("rtt_us")
    has_trips = ~failed & pl.col("resumed").ne_missing(True) & (pl.col("rtt_us") >= 5000)
    groups = records.select("offered_group", "negotiated_group").unique().rows()
    fallbacks = [f"{a}>{b}" for a, b in groups if ending_of(a, b) == "classical"]
    weight = (65536 / pl.col("sample_rate")).round()
    lots = np.random.default_rng(seed).integers(2**20, size=(2, len(records)), dtype=np.uint64)
    frame = records.with_columns(
        *(nanoseconds(f"{name}_us").alias(f"{name}_ns") for name in (*KEM_OPERATIONS, "rtt")),
        arm=pl.col("arm").cast(pl.Enum(names)).to_physical().cast(pl.Int16),
        failed=failed,
        duration_ns=pl.when(failed).then(FAILED).otherwise(nanoseconds("handshake_us")),
        weight=weight if records["sample_rate"].n_unique() > 1 else pl.lit(1.0),
        time_us=pl.col("ts").dt.epoch("us").fill_null(ABSENT),
        client_key=pl.when(pl.col("client").is_null()).then(0).otherwise(key("client")),
        path_key=key("client", "target", "ip_version"),
        lot=lots[0] % 65536,
        lossy=lossy,
        lossless=~failed & lossy.eq_missing(False),
        is_probe=(pl.col("client") == pl.col("vantage")).fill_null(False),
        unassigned=label("assigned", "false"),
        smoothed_rtt=label("rtt", "smoothed"),
        fell_back=pl.format("{}>{}", "offered_group", "negotiated_group")
        .is_in(fallbacks)
        .fill_null(False),
        round_trips=pl.when(has_trips).then(trips).otherwise(ABSENT),
    )
    who = pl.when(client_key=0).then("lot").otherwise(pl.col("client_key") // 2**16)
    return frame.with_columns(
        pl.col("lot").cast(pl.UInt16),
        bucket=(who % UNITS).cast(pl.UInt8),
        draw=pl.Series(lots[1] << np.uint64(44)) + pl.col("duration_ns").cast(pl.UInt64),
    )


def _in_outage(frame: pl.DataFrame, names: list[str]) -> pl.Expr:
    is_server = frame["side"][0] == "server"
    lacks_clients = is_server and frame.filter("failed")["client"].has_nulls()
    place = pl.struct("target" if lacks_clients else "path_key", "run").hash()
    unknown = names.index("unknown") if is_server and "unknown" in names else -1
    timed = frame.filter(pl.col("time_us") != ABSENT).select(
        "time_us", "arm", "failed", place=place, assigned=pl.col("arm") != unknown
    )
    places = pl.Series(suspect_places(timed.filter("failed")), dtype=pl.UInt64)
    watched = timed.filter(pl.col("place").is_in(places.implode()))
    if watched.is_empty():
        return pl.lit(False)
    is_sampled = (frame.filter(~pl.col("failed"))["sample_rate"] < 1).any()
    outages = find_outages(
        watched.filter("failed"),
        [watched.filter(~pl.col("failed"))],
        sampled_failure_share=frame["failed"].mean() if is_sampled else 0,
    )
    spans = (
        (place == pl.lit(each.place, pl.UInt64))
        & pl.col("time_us").is_between(each.first_us, each.last_us)
        for each in outages
    )
    return pl.col("failed") & pl.any_horizontal(pl.lit(False), *spans)


def _counts(frame: pl.DataFrame) -> dict[int, Counts]:
    hello = pl.col("client_hello_bytes").cast(pl.Int64)
    cells = frame.group_by("arm", "offered_group", "negotiated_group", *_KIND).agg(
        rows=pl.len(),
        weight=pl.sum("weight").cast(pl.Int64),
        client_hello_sum=hello.sum(),
        client_hello_rows=hello.count(),
    )
    arms = {}
    for row in cells.iter_rows(named=True):
        ending = ending_of(row["offered_group"], row["negotiated_group"])
        kind = Kind(ending=ending, **{name: row[name] for name in _KIND})
        arms.setdefault(row["arm"], []).append((kind, row))
    return {arm: Counts.of(own) for arm, own in arms.items()}
