"""Writes tables into a study's page, between markers, and charts beside it."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from pqmeter_analysis.model.report import Difference, Percentile
from pqmeter_analysis.wording.figures import number

_DOCS = Path(__file__).resolve().parents[2] / "docs"

# Okabe and Ito's colours, which stay apart for colour-blind readers. Markers differ as well.
STYLES = [
    {"color": color, "marker": marker}
    for color, marker in zip(
        ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"], "os^DvP", strict=True
    )
]
PUBLISHED = {"color": "black", "marker": "x", "linestyle": "none", "markersize": 8, "zorder": 5}


def write_table(page: str, name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    file = _DOCS / "studies" / f"{page}.md"
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    start, end = f"<!-- table: {name} -->\n", "<!-- end -->"
    block = re.compile(re.escape(start) + ".*?" + re.escape(end), re.DOTALL)
    text, count = block.subn(lambda _: f"{start}\n{table}\n{end}", file.read_text(encoding="utf-8"))
    if count != 1:
        raise LookupError(f"{file} must have {start.strip()} and then {end}, once")
    file.write_text(text, encoding="utf-8")


@contextmanager
def chart(name: str, *, panels: int) -> Iterator[list]:
    figure = Figure(figsize=(max(6.5, 4.6 * panels), 3.7), dpi=100, layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25)
        each.set_axisbelow(True)
    yield axes
    figure.savefig(picture := io.BytesIO(), format="png")
    small = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.save(_DOCS / "images" / f"{name}.png", optimize=True)


def plot_intervals(axes, xs: Sequence[float], triples: Sequence[Sequence[float]], **style) -> None:
    """Each triple is a value, and the limits of its interval."""
    values = [value for value, _, _ in triples]
    reaches = [[max(v - low, 0) for v, low, _ in triples], [max(h - v, 0) for v, _, h in triples]]
    axes.errorbar(xs, values, reaches, capsize=3, markersize=5, **style)


def triple(estimate: Difference | Percentile) -> list[float]:
    interval = estimate.bootstrap if isinstance(estimate, Percentile) else estimate
    return [estimate.value, interval.low, interval.high]


def cell(values: Sequence[float | None], decimals: int, *, signed: bool = False, unit="") -> str:
    if values[0] is None:
        return "failed"
    value, low, high = (number(each, decimals).replace("-", "−") for each in values)
    sign = "+" if signed and round(values[0], decimals) > 0 else ""
    interval = "too few" if values[1] is values[2] is None else f"{low} to {high}"
    return f"{sign}{value}{unit} ({interval})"
