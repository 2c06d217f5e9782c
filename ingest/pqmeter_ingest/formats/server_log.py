"""What the servers' logs have in common: from lines to one record for each connection."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from pqmeter_analysis.model.groups import canonical_group
from pqmeter_analysis.model.signatures import canonical_signature
from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.lines import line_blocks
from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.files.refusals import nothing_read, set_aside
from pqmeter_ingest.formats.set_values import NO_EXPERIMENT, set_values
from pqmeter_ingest.formats.visitors import os_of, visitors_of
from pqmeter_ingest.generated import ids_from_content
from pqmeter_ingest.labels import with_labels
from pqmeter_ingest.outcomes import alert_of, outcomes_of
from pqmeter_ingest.parse import Parsed
from pqmeter_ingest.rules import DRAFT_SCHEMA, TIME_FORMAT, apply_rules
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.cells import read_time
from pqmeter_store.dead_letters import DeadLetter
from pqmeter_store.record import VERSION

VALUES = (
    *("time", "address", "port", "connection", "host", "version", "cipher", "group", "resumed"),
    *("handshake", "rtt", "protocol", "user_agent", "error", "later", "vantage", "country"),
    *("signature", "unknown_group"),
)
"""What a log may say, each as text. `later` is "true" or "false" where a line shows whether an
earlier request used its connection. `unknown_group` is set where a line cannot name the group."""

DOCS = "docs/logs.md has a log format to paste"
_NOTHING = ["", "-", "UNDEF", "(NONE)"]
# A server's own messages, which often share a file or a stream with its log.
_MESSAGE = (
    r"^#|(Proxy|Server|backend) \S+ (started|stopped|is (UP|DOWN|going)|has no server)"
    r"|Stopping (front|back)end|\[(?i:notice|warn|warning|alert|info|error|debug|crit|emerg)\]"
)


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    name: str
    recognises: Callable[[bytes], bool]
    """Given the start of a file."""
    values_of: Callable[[pl.Series], pl.DataFrame]
    """Given lines, it returns some of VALUES, and `unreadable` as `log_lines.values_of` does."""
    handshake_us: float = 1
    rtt_us: float = 1
    """How many microseconds a unit of `handshake` is, and one of `rtt`."""
    note: str


def mapped(column: pl.Series, change: Callable[[str], str | None]) -> pl.Series:
    distinct = column.drop_nulls().unique()
    changed = pl.Series(map(change, distinct), dtype=pl.String)
    return column.replace_strict(distinct, changed, default=None, return_dtype=pl.String)


def _moments(time: pl.Series) -> pl.Series:
    """Tries the usual spellings first, since the general reader is slow."""

    def spelled(pattern: str) -> Callable[[pl.Expr], pl.Expr]:
        return lambda text: text.str.to_datetime(
            pattern, time_unit="us", time_zone="UTC", strict=False
        )

    def seconds(text: pl.Expr) -> pl.Expr:
        value = text.cast(pl.Float64, strict=False)
        microseconds = pl.when(value.is_between(1e9, 1e10)).then((value * 1e6).round())
        return microseconds.cast(pl.Int64).cast(pl.Datetime("us", "UTC"))

    moments = pl.repeat(None, len(time), dtype=pl.Datetime("us", "UTC"), eager=True)
    local = (spelled("%d/%b/%Y:%H:%M:%S%.f %z"), spelled("%d/%b/%Y:%H:%M:%S%.f"))
    for reader in (seconds, spelled("%+"), *local, lambda text: read_time(text, None)):
        if moments.null_count() > time.null_count():
            moments = moments.fill_null(time.to_frame("t").select(reader(pl.col("t"))).to_series())
    return moments


class _Reader:
    def __init__(self, job: Job, log: LogFormat) -> None:
        self._job, self._log = job, log
        self._fields, self._labels = set_values(job.options)
        self._connections: set[int] = set()
        self._repeats: Counter[int] = Counter()
        self.left_out: Counter[str] = Counter()
        self.refused: list[DeadLetter] = []
        self.names_groups = "arm" in self._fields
        if "experiment" not in self._fields:
            raise FileError(NO_EXPERIMENT)

    def _without(self, rows: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        kept = rows.filter(~condition.fill_null(False))
        if kept.height < rows.height:
            self.left_out[reason] += rows.height - kept.height
        return kept

    def _refuse(self, rows: pl.DataFrame, reasons: Mapping[int, str]) -> None:
        refused = rows[list(reasons)].select("text", "line").iter_rows()
        for (text, line), reason in zip(refused, reasons.values(), strict=True):
            set_aside(self.refused, text, source=self._job.source, line=line, reason=reason)

    def _rows(self, first_line: int, data: bytes) -> pl.DataFrame:
        is_old_mac = data.find(b"\n", 0, -1) < 0 and b"\r" in data
        texts = data.decode("utf-8-sig", errors="replace").split("\r" if is_old_mac else "\n")
        if texts[-1].strip() and len(texts) > 1 and _is_unfinished(texts[-1], texts[-2]):
            self.left_out["being the last, and not yet whole"] += 1
            texts.pop()
        rows = pl.DataFrame({"text": texts}).with_row_index("line", first_line)
        rows = rows.with_columns(pl.col("text").str.strip_chars(" \t\r\n\0")).filter(
            pl.col("text") != ""
        )
        if rows.is_empty():
            return rows
        values = self._log.values_of(rows["text"])
        self.names_groups |= values["group"].count() > 0
        cells = (
            pl.when(~pl.col(name).is_in(_NOTHING)).then(name).alias(name)
            if name in values
            else pl.lit(None, pl.String).alias(name)
            for name in VALUES
        )
        return rows.hstack(values.select(*cells, "unreadable"))

    def _handshakes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that stand for a TLS connection."""
        is_message = pl.when(pl.col("time").is_null()).then("text").str.contains(_MESSAGE)
        rows = self._without(rows, is_message, "being the server's own messages")
        rows = rows.with_columns(moment=_moments(rows["time"])).with_row_index("at")
        is_bad = pl.col("moment").is_null() | pl.any_horizontal(
            pl.col(name).is_not_null() & pl.col(name).cast(pl.Float64, strict=False).is_null()
            for name in ("handshake", "rtt")
        )
        bad = rows.filter(is_bad).iter_rows(named=True)
        self._refuse(rows, {row["at"]: _reason(row) for row in bad})
        rows = self._without(rows.filter(~is_bad), pl.col("later") == "true", _LATER)
        is_plain = pl.all_horizontal(
            pl.col("version", "cipher", "group", "handshake", "error").is_null()
        )
        return self._first_of_each_connection(self._without(rows, is_plain, "having no TLS"))

    def _first_of_each_connection(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Where a line does not say whether it is its connection's first, the earlier lines do."""
        is_open = pl.col("later").is_null() & pl.col("connection").is_not_null()
        name = pl.struct("vantage", "connection", "address", "port").hash()
        repeated = []
        for at, connection in rows.filter(is_open).select("at", name).iter_rows():
            if connection in self._connections:
                repeated.append(at)
            self._connections.add(connection)
        return self._without(rows, pl.col("at").is_in(repeated), _LATER)

    def _ids(self, rows: pl.DataFrame) -> pl.Series:
        """A line has the same id in any file. A port or a number tells it from other lines of the
        same instant. Only without those is the address needed, and then equal lines are counted."""
        is_named = pl.col("port").is_not_null() | pl.col("connection").is_not_null()
        port = pl.coalesce("port", pl.col("address").str.extract(r"[\].][0-9]*:([0-9]+)$"))
        parts = [
            *(pl.col("moment").dt.epoch("us").cast(pl.String), port),
            *(
                pl.col(name)
                for name in ("connection", "vantage", "host", "group", "handshake", "rtt")
            ),
            pl.when(~is_named).then("address"),
        ]
        content = pl.concat_str((part.fill_null("") for part in parts), separator="\x1f")
        rows = rows.select("moment", content=content, is_named=is_named)
        contents, unnamed = rows["content"], (~rows["is_named"]).arg_true()
        counted = []
        for text in contents.gather(unnamed):
            self._repeats[hash(text)] += 1
            counted.append(f"{text}\x1f{self._repeats[hash(text)]}")
        if counted:
            contents = contents.scatter(unnamed, counted)
        return ids_from_content(rows["moment"].dt.epoch("us").to_numpy(), contents)

    def _values(self, rows: pl.DataFrame) -> dict[str, pl.Expr | pl.Series]:
        is_ok, group = pl.col("error").is_null(), mapped(rows["group"], canonical_group)
        is_quic = pl.col("protocol").str.contains(r"(?i)^(h3|http/3|quic)")
        rtt = pl.col("rtt").cast(pl.Float64) * self._log.rtt_us
        labels = {
            "assigned": pl.when(is_ok | group.is_not_null()).then(pl.lit("false")),
            "rtt": pl.when(rtt > 0).then(pl.lit("smoothed")),
            **{name: pl.repeat(text, pl.len()) for name, text in self._labels.items()},
        }
        return {
            "v": pl.lit(VERSION),
            "id": self._ids(rows),
            "ts": pl.col("moment").dt.to_string(TIME_FORMAT),
            "side": pl.lit("server"),
            "origin": pl.lit("imported"),
            "arm": pl.coalesce(
                group,
                pl.when(is_ok & pl.col("unknown_group").is_null()).then(pl.lit("no_key_share")),
                pl.lit("unknown"),
            ),
            "negotiated_group": group,
            "outcome": outcomes_of(rows["error"]).fill_null("ok"),
            "error": pl.col("error").str.head(250),
            "alert": mapped(rows["error"], alert_of),
            "handshake_us": pl.when(is_ok).then(
                (pl.col("handshake").cast(pl.Float64) * self._log.handshake_us).round(3)
            ),
            "rtt_us": pl.when(rtt > 0).then(rtt),
            "resumed": pl.when(is_ok).then(pl.col("resumed").is_in(["r", "1", "true"])),
            "transport": pl.when(is_quic).then(pl.lit("quic")).otherwise(pl.lit("tcp")),
            "tls_version": pl.when(is_ok).then("version"),
            "cipher": pl.when(is_ok).then("cipher"),
            "signature": pl.when(is_ok).then(mapped(rows["signature"], canonical_signature)),
            "target": pl.col("host").str.to_lowercase(),
            "vantage": pl.col("vantage"),
            "country": pl.col("country"),
            "os": os_of(pl.col("user_agent")),
            "labels": with_labels(pl.lit(None, pl.String), labels),
            **visitors_of(rows["address"]).to_dict(),
            **self._fields,
        }

    def records(self, first_line: int, data: bytes) -> pl.DataFrame | None:
        rows = self._rows(first_line, data)
        if rows.is_empty() or (rows := self._handshakes(rows)).is_empty():
            return None
        could_name_one = rows["error"].is_null() & rows["unknown_group"].is_null()
        if not self.names_groups and could_name_one.any():
            raise FileError(
                f"the log does not name each connection's group; {DOCS}. If this server has one "
                "arm for all, add --set arm=NAME"
            )
        values = self._values(rows)
        drafts = rows.select(
            values.get(name, pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in DRAFT_SCHEMA.items()
        )
        records, reasons = apply_rules(drafts)
        self._refuse(rows, reasons)
        return records


_LATER = "being later requests on a connection"


def _is_unfinished(last: str, before: str) -> bool:
    """Whether a line without a newline is one that the server is still writing."""
    if "{" in last or before.rstrip().endswith("}"):
        return not last.rstrip().endswith("}")
    return len(last.split()) < len(before.split()) or not re.search(r'[\d"-]\s*$', last)


def _reason(row: Mapping[str, object]) -> str:
    if row["unreadable"]:
        return str(row["unreadable"])
    if row["time"] is None:
        return f"the line has no time, or is in another format; {DOCS}"
    if row["moment"] is None:
        return f"{shown(row['time'])} is not a time like 2030-01-31T12:00:00.000Z"
    times = shown([row["handshake"], row["rtt"]])
    return f"the handshake's time or the round trip is not a number: {times}"


def read_log(job: Job, log: LogFormat) -> Iterator[Parsed]:
    reader, records = _Reader(job, log), None
    for first_line, data in line_blocks(job.file.path):
        if (found := reader.records(first_line, data)) is not None and found.height:
            yield Parsed(records := found, ())
    left_out = [f"Lines left out for {why}: {count}." for why, count in reader.left_out.items()]
    if records is None and (reader.refused or not left_out):
        raise nothing_read(reader.refused, [])
    job.notes.extend([f"Read {log.name}. {log.note}", *left_out])
    if job.options.map:
        job.notes.append("The log's columns are known, so --map was not used.")
    if records is not None:
        yield Parsed(records.clear(), tuple(sorted(reader.refused, key=lambda each: each.line)))
