"""The output of `curl -w '%{json}'`, and any table of curl's timers.

curl's times are seconds since the start of the transfer, and 0 for a phase that was not reached.
A record's are the phases themselves, and leave out the name lookup.
"""

import copy
import re

import polars as pl

from pqmeter_ingest.files.options import FileError, ImportOptions, Unit, assignments
from pqmeter_ingest.outcomes import alert_of, outcomes_of
from pqmeter_ingest.tables.names import folded, split_unit
from pqmeter_ingest.tables.sheet import Sheet, key

# From the section "Exit codes" of curl's manual. The message often knows better: 56 is any failure
# to receive, be it a reset or an alert.
_OUTCOMES = {
    "0": "ok",
    "6": "dns",
    "7": "refused",
    "22": "http",
    "28": "timeout",
    "35": "protocol",
    "52": "closed",
    "55": "reset",
    "56": "reset",
    "60": "certificate",
}
_CERTAIN_CODES = ["0", "6", "22", "28", "60"]
# Exit codes that only a transfer on an open connection can have.
_CONNECTED_CODES = ["0", "16", "18", "22", "52", "55", "56", "92", "95"]
# Any other key is the user's own, and stays a column.
_CURL_KEYS = re.compile(
    r"(time|size|speed|num|local|remote|proxy|ssl|tls|ftp|http|redirect|response|filename)_\w+"
    r"|urle?([._]\w+)?|urlnum|certs|content_type|conn_id|xfer_id|curl_version|errormsg|exitcode"
    r"|method|referer|scheme"
)
_TIMERS = {
    "time_namelookup": "dns",
    "time_connect": "connect",
    "time_appconnect": "handshake",
    "time_starttransfer": "ttfb",
    "time_total": "ttlb",
}
_READ = (*_TIMERS, "time_pretransfer", "http_code", "response_code", "exitcode", "errormsg")
_READ += ("num_connects", "num_redirects", "http_version", "remote_ip", "url_effective")
# People head the columns "Time appconnect", "appconnect_s" and the like.
_BY_LETTERS = {name.replace("_", "").removeprefix("time"): name for name in _READ}
_NAMES_A_GROUP = ("curve", "curves", "group", "groups", "kex", "key_exchange", "named_group")


def _curls_name(name: str) -> str:
    letters = folded(split_unit(name)[0]).replace("_", "")
    return _BY_LETTERS.get(letters.removeprefix("time").removesuffix("time"), name)


def _respelled(sheet: Sheet) -> Sheet:
    other = copy.copy(sheet)
    other.names = [name if name in _READ else _curls_name(name) for name in sheet.names]
    return other


def recognises(sheet: Sheet) -> bool:
    """Whether the sheet has curl's cumulative times."""
    return {"time_connect", "time_appconnect"} <= set(_respelled(sheet).names)


def refuse_lone_timer(options: ImportOptions) -> None:
    for name, column in assignments(options.map, flag="--map").items():
        if name.startswith("handshake") and _curls_name(column) == "time_appconnect":
            raise FileError(
                "curl's time_appconnect counts from the start, with the lookup and the TCP "
                "connect in it; have curl write time_connect too, which is then taken off"
            )


def outcome_of_exit_code(code: str) -> str:
    return _OUTCOMES.get(code, "other")


def _number(sheet: Sheet, name: str) -> pl.Expr:
    return sheet.column(name).str.replace(",", ".").cast(pl.Float64, strict=False)


def _status(sheet: Sheet) -> pl.Expr:
    return pl.coalesce(_number(sheet, "http_code"), _number(sheet, "response_code"), 0)


def _exit_code(sheet: Sheet) -> pl.Expr:
    secured = _number(sheet, "time_appconnect") > 0
    return (
        _number(sheet, "exitcode")
        .cast(pl.Int64, strict=False)
        .cast(pl.String)
        .fill_null(pl.when(secured).then(pl.lit("0")).otherwise(pl.lit("")))
    )


def _fields(sheet: Sheet, unit: Unit, code: pl.Expr, start: pl.Expr) -> dict[str, pl.Expr]:
    """`start` is when the handshake began."""

    def phase(start: pl.Expr, name: str, *, reached: pl.Expr) -> pl.Expr:
        end = _number(sheet, name)
        span = pl.when(reached & (end > 0)).then((end - start).round(9))
        # What is not a number is passed on, to be refused like any other bad cell.
        return (
            pl.when(end.is_null()).then(sheet.column(name)).otherwise(span.cast(pl.String) + unit)
        )

    lookup = _number(sheet, "time_namelookup").fill_null(0)
    secured = _number(sheet, "time_appconnect") > 0
    return {
        "dns": phase(pl.lit(0), "time_namelookup", reached=pl.lit(True)),
        "connect": phase(lookup, "time_connect", reached=pl.lit(True)),
        "handshake": phase(start, "time_appconnect", reached=secured),
        "ttfb": phase(lookup, "time_starttransfer", reached=secured & code.is_in(["0", "22"])),
        "ttlb": phase(lookup, "time_total", reached=secured & (code == "0")),
        "outcome": code.replace_strict(_OUTCOMES, default="other"),
        "error": sheet.column("errormsg"),
        "target": sheet.column("url_effective").str.extract(r"://(?:[^/@]*@)?([^/?#]+)"),
        "target_address": sheet.column("remote_ip"),
        "body_bytes": sheet.column("size_download"),
        "http_code": sheet.column("http_code"),
    }


def _check(chunk: pl.DataFrame, sheet: Sheet, unit: Unit | None) -> None:
    def first_line(condition: pl.Expr) -> object:
        return chunk.filter(condition)["line"].first()

    if line := first_line(_number(sheet, "num_redirects") > 0):
        raise FileError(
            f"line {line}: curl followed a redirect, and adds up the times of its connections; "
            "measure the final URL, without --location"
        )
    if line := first_line(
        (_number(sheet, "proxy_used") > 0) | (_number(sheet, "http_connect") > 0)
    ):
        raise FileError(
            f"line {line}: curl went through a proxy, and counts the proxy's CONNECT as part of "
            "the handshake; measure without it, with --noproxy '*'"
        )
    if not unit and (line := first_line(sheet.column("time_connect").str.contains(r"^\d{2,}$"))):
        raise FileError(
            f"line {line}: time_connect is a whole number, so it may not be in seconds; "
            "add --unit us or --unit s"
        )


def _made_no_handshake(sheet: Sheet) -> pl.Expr:
    """A transfer on a connection that was open already, or one without TLS. Up to 7.86, curl gave
    a reused connection the same time for both of its timers."""
    went_on = (
        (_status(sheet) > 0)
        | sheet.column("exitcode").is_in(_CONNECTED_CODES)
        | sheet.column("errormsg").str.contains("bytes received")
    )
    secured = _number(sheet, "time_appconnect")
    was_instant = (secured == _number(sheet, "time_connect")) & ~_is_quic(sheet)
    return (
        ((_number(sheet, "num_connects") == 0) & (went_on | (secured > 0)))
        | ((secured == 0) & ((sheet.column("exitcode") == "0") | (_status(sheet) > 0)))
        | ((secured > 0) & was_instant & sheet.column("num_connects").is_null())
    ).fill_null(False)


def _is_quic(sheet: Sheet) -> pl.Expr:
    return (_number(sheet, "http_version") == 3).fill_null(False)


def _with_own_columns(
    sheet: Sheet, fields: dict[str, pl.Expr], options: ImportOptions
) -> tuple[Sheet, list[pl.Expr]]:
    mapped = {folded(text) for text in assignments(options.map, flag="--map").values()}
    own = {
        name: sheet.column(name)
        for name in sheet.names
        if not _CURL_KEYS.fullmatch(name)
        or (folded(name) in mapped and name not in (*_TIMERS, "exitcode", "errormsg"))
    }
    result = sheet.blank()
    result.format = "curl's timings"
    return result, [
        cell.alias(key(result.add_column(name))) for name, cell in (fields | own).items()
    ]


def _unit_of(written: Sheet, flag_unit: Unit | None) -> Unit | None:
    named = {split_unit(name)[1] for name in written.names if _curls_name(name) in _TIMERS}
    if len(units := (named | {flag_unit}) - {None}) > 1:
        raise FileError("curl's timers must all be in one unit; drop --unit, or rename the columns")
    return next(iter(units), None)


def _name_columns(result: Sheet, written: Sheet, options: ImportOptions) -> None:
    """A timer that `--map` names stands for its phase, and a column of groups for the arm."""
    result.is_from_tool = True
    for name in written.names:
        meant = (_TIMERS | {"exitcode": "outcome", "errormsg": "error"}).get(_curls_name(name))
        if meant:
            result.aliases[name] = result.aliases[_curls_name(name)] = result.names.index(meant)
    groups = [number for number, name in enumerate(result.names) if folded(name) in _NAMES_A_GROUP]
    from_flags = assignments(options.map, flag="--map") | assignments(options.set, flag="--set")
    if len(groups) == 1 and "arm" not in {*from_flags, *map(folded, result.names)}:
        result.aliases[result.names[groups[0]]] = groups[0]
        result.names[groups[0]] = "arm"


def read(written: Sheet, options: ImportOptions) -> Sheet:
    """A row for each connection, with record fields for columns."""
    if not recognises(written):
        raise FileError("it lacks time_connect and time_appconnect; run curl with -w '%{json}\\n'")
    if options.layout != "long":
        raise FileError("it holds curl's timers, with a row for each transfer; drop --layout")
    sheet, unit = _respelled(written), _unit_of(written, options.unit)
    is_quic, code = _is_quic(sheet), _exit_code(sheet)
    code = pl.when((code == "0") & (_status(sheet) >= 400)).then(pl.lit("22")).otherwise(code)
    # QUIC has no connect of its own: its handshake begins once the name is resolved.
    lookup = _number(sheet, "time_namelookup").fill_null(0)
    start = pl.when(is_quic).then(lookup).otherwise(_number(sheet, "time_connect"))
    fields = _fields(sheet, unit or "s", code, start)
    by_message = pl.when(~code.is_in(_CERTAIN_CODES)).then(pl.col("said").replace("other", None))
    fields["outcome"] = pl.coalesce(by_message, fields["outcome"])
    fields["connect"] = pl.when(~is_quic).then(fields["connect"])
    fields["transport"] = pl.when(is_quic).then(pl.lit("quic"))
    fields["alert"] = pl.col("alert")
    result, columns = _with_own_columns(sheet, fields, options)
    _name_columns(result, written, options)
    figures = (sheet.column(name).fill_null("") != "" for name in (*_TIMERS, "exitcode"))
    has_figures, blanks = pl.any_horizontal(figures), 0
    for chunk in sheet.chunks():
        _check(chunk, sheet, unit)
        for line in (blank := chunk.filter(~has_figures)["line"]):
            result.refuse("", line=line, reason="the line has none of curl's timers")
        blanks += len(blank)
        rows = chunk.filter(has_figures, ~_made_no_handshake(sheet))
        rows = rows.with_columns(said=fields["error"])
        alerts = pl.Series([text and alert_of(text) for text in rows["said"]], dtype=pl.String)
        rows = rows.with_columns(said=outcomes_of(rows["said"]), alert=alerts)
        result.add_chunk(rows.select("line", *columns))
    if left_out := sheet.height - result.height - blanks:
        result.notes.append(
            f"Transfers left out for having reused a connection, or no TLS: {left_out}."
        )
    return result
