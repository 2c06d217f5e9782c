"""Adoption as text, JSON, CSV and HTML."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from pqmeter_analysis.model.adoption import Adoption, SegmentShare, Share
from pqmeter_analysis.model.periods import MONTH_S
from pqmeter_analysis.wording.figures import percent
from pqmeter_analysis.wording.spreadsheet import guarded
from pqmeter_reports.render.site import Site
from pqmeter_reports.render.templating import TEMPLATES
from pqmeter_reports.render.terminal import printable
from pqmeter_reports.render.text import aligned, wrapped

Format = Literal["text", "json", "html", "csv"]

_KINDS = {"post_quantum": "post-quantum", "classical": "classical", "unknown": "unknown"}
_CHARTED_SEGMENTS = 6


@dataclass(frozen=True)
class _Listing:
    title: str
    header: list[str]
    rows: list[list[str]]
    left: int = 1


def _name(segment: SegmentShare) -> str:
    values = (
        f"{name}={'null' if text is None else text}" for name, text in segment.segment.items()
    )
    return ", ".join(values) or "all"


def _cells(share: Share) -> list[str]:
    known = share.post_quantum_share
    return [f"{share.connections:,}", "unknown" if known is None else percent(known)]


def _listings(adoption: Adoption) -> Iterator[_Listing]:
    whole, *parts = adoption.segments
    figures = ["connections", "post-quantum"]
    groups = [
        [
            each.group or "not recorded",
            _KINDS[each.kind],
            f"{each.connections:,}",
            percent(each.share),
        ]
        for each in whole.groups
    ]
    what = "group" if adoption.of == "groups" else "signature"
    yield _Listing(f"{what.title()}s", [what, "kind", "connections", "share"], groups, left=2)
    latest = ["last full period"] * (whole.latest is not None)
    segments = [
        [
            _name(each),
            *_cells(each),
            *["-" if each.latest is None else percent(each.latest)] * len(latest),
        ]
        for each in parts
    ]
    yield _Listing("Segments", ["segment", *figures, *latest], segments)
    holdouts = [
        [f"{each.field}={each.value}", *_cells(each), percent(each.share_of_classical)]
        for each in adoption.still_classical
    ]
    yield _Listing("Who is still classical", ["who", *figures, "of all classical"], holdouts)
    pattern = "%Y-%m-%d" if adoption.period_seconds >= 86_400 else "%Y-%m-%d %H:%M"
    pattern = "%Y-%m" if adoption.period_seconds >= MONTH_S else pattern
    periods = [[f"{each.start:{pattern}}", *_cells(each)] for each in whole.periods]
    yield _Listing("Over time", ["from, UTC", *figures], periods if len(periods) > 1 else [])


def _text(adoption: Adoption) -> str:
    blocks = [wrapped(adoption.answer)]
    blocks += [
        "\n  ".join([each.title, *aligned(each.header, each.rows, left=each.left)])
        for each in _listings(adoption)
        if each.rows
    ]
    if adoption.warnings:
        blocks.append(
            "\n".join(["Warnings", *(wrapped(each, "  - ") for each in adoption.warnings)])
        )
    return "\n\n".join(blocks) + "\n"


def _csv(adoption: Adoption) -> str:
    """A row for each segment as a whole, with no period, and then one for each of its periods."""
    rows = [
        (printable(_name(segment)), start, share.connections, share.post_quantum_share)
        for segment in adoption.segments
        for start, share in [
            (None, segment),
            *((f"{each.start:%Y-%m-%dT%H:%M:%SZ}", each) for each in segment.periods),
        ]
    ]
    schema = {"segment": str, "period": str, "connections": int, "post_quantum_share": float}
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return frame.with_columns(guarded(pl.col("segment"))).write_csv()


def adoption_page(adoption: Adoption, site: Site | None = None) -> str:
    from pqmeter_reports.adoption.chart import COLOURS, shares_over_time  # Matplotlib loads slowly.

    charted = adoption.segments[: 1 + _CHARTED_SEGMENTS]
    lines = [[(p.start, p.post_quantum_share) for p in each.periods] for each in charted]
    chart = shares_over_time(lines, label="post-quantum") if len(lines[0]) > 1 else None
    return TEMPLATES.get_template("adoption.html").render(
        adoption=adoption,
        site=site,
        listings=[each for each in _listings(adoption) if each.rows],
        chart=chart and base64.b64encode(chart).decode(),
        legend=zip(map(_name, charted), COLOURS, strict=False),
    )


def render_adoption(adoption: Adoption, form: Format) -> str:
    if form == "json":
        return adoption.model_dump_json(indent=2) + "\n"
    return {"text": _text, "csv": _csv, "html": adoption_page}[form](adoption)
