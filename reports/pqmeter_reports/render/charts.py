"""The HTML report's charts, as SVG. Names stay out of them: the page holds the legend."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from pqmeter_analysis.model.report import Comparison, ExtraChain, Point, Segment
from pqmeter_analysis.wording.names import short_path_names
from pqmeter_reports.render.colours import PALETTE, Colours

_GUIDE = "#888888"
_MOST_PATHS = 8
_TAIL_FROM = 80
_LOG_RATIO = 8


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    svg: bytes


def charts(segment: Segment, colours: Colours, *, brief: bool) -> Iterator[Chart]:
    """Those that have anything to show. `brief` keeps to the first two."""
    kinds: list[tuple[str, str, Callable[[Axes, Segment, Colours], None]]] = [
        (
            "Time added, by percentile",
            "Arm minus baseline, with its 95% interval. ◆ marks a crossover.",
            _differences,
        ),
        ("The slowest 20%", "Where loss and slow links show.", _tail),
        ("Percentiles", "With 95% bootstrap intervals.", _percentiles),
        ("Distribution", "The share of each arm's connections in each range of time.", _histogram),
        (
            "Least time added, per client",
            "The dashed line is noise alone: one half of the baseline against the other.",
            _per_client,
        ),
    ]
    for title, caption, draw in kinds[:2] if brief else kinds:
        axes = _blank()
        draw(axes, segment, colours)
        if axes.has_data():
            yield Chart(title, caption, _svg(axes))


def path_charts(comparison: Comparison) -> Iterator[Chart]:
    """A pooled curve of a few paths is a staircase that belongs to none of them."""
    if not 1 < len(comparison.paths) <= _MOST_PATHS:
        return
    for name, path in zip(short_path_names(comparison.paths), comparison.paths, strict=True):
        axes = _blank(height=2.2)
        shown = [each for each in path.differences if each.value is not None]
        for at, each in enumerate(shown):
            face = PALETTE[0] if each.status == "ok" else "white"
            axes.plot(at, each.value or 0, "o", color=PALETTE[0], mfc=face, markersize=5)
            if each.low is not None and each.high is not None:
                axes.vlines(at, each.low, each.high, PALETTE[0])
        axes.axhline(0, color=_GUIDE, linewidth=1)
        axes.set_xticks(range(len(shown)), [f"p{each.p:g}" for each in shown])
        axes.set(ylabel="difference, ms", xlim=(-0.5, max(len(shown), 1) - 0.5))
        caption = f"{comparison.arm} minus {comparison.baseline}. Hollow: too few for an interval."
        yield Chart(f"On {name}", caption, _svg(axes))


def size_charts(found: ExtraChain) -> Iterator[Chart]:
    """Cost and failures against the size of the chain."""
    marks = "The dashed lines mark a leaf and an intermediate in ML-DSA, in place of ECDSA P-256."
    added = [each.added for each in found.sizes]
    failures = [each.failure_difference for each in found.sizes]
    for title, unit, scale, figures, shaded in (
        (f"Time added at p{added[0].p:g}", "ms", 1, added, found.step),
        ("Failures added", "percentage points", 100, failures, found.failures_rise),
    ):
        axes = _blank()
        rows = [
            (s.extra_bytes, e.value, e.low, e.high)
            for s, e in zip(found.sizes, figures, strict=True)
        ]
        sizes, values, lows, highs = np.array([(0, 0, 0, 0), *rows], dtype=float).T
        axes.plot(sizes / 1000, scale * values, "o", color=PALETTE[0], markersize=5)
        axes.vlines(sizes / 1000, scale * lows, scale * highs, PALETTE[0])
        if shaded:
            ends = shaded.above_bytes / 1000, shaded.up_to_bytes / 1000
            axes.axvspan(*ends, color=PALETTE[1], alpha=0.12, linewidth=0)
        for mark in found.marks:
            axes.axvline(mark.extra_bytes / 1000, color=_GUIDE, linestyle="--", linewidth=1)
            top = axes.get_xaxis_transform()
            axes.text(
                mark.extra_bytes / 1000, 1.02, mark.signature, transform=top, ha="center", size=8
            )
        axes.set(xlabel="extra certificate data, kB", ylabel=unit)
        step = " The step lies in the shaded range." * bool(shaded)
        yield Chart(f"{title}, against size", f"With 95% intervals.{step} {marks}", _svg(axes))


def _blank(height: float = 3.2) -> Axes:
    return Figure(figsize=(5.2, height), layout="constrained").add_subplot()


def _svg(axes: Axes) -> bytes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#E6E6E6")
    axes.set_axisbelow(True)
    svg, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _differences(axes: Axes, segment: Segment, colours: Colours) -> None:
    drawn: list[float] = []
    for comparison in segment.comparisons:
        points = [(each.p, each.value, each.low, each.high) for each in comparison.curve]
        if not (bounded := [point for point in points if None not in point]):
            continue
        colour = colours[comparison.arm]
        ps, values, lows, highs = np.array(bounded, dtype=float).T
        drawn.extend(values)
        axes.plot(ps, values, color=colour)
        axes.fill_between(ps, lows, highs, color=colour, alpha=0.2, linewidth=0)
        for each in comparison.crossovers:
            axes.plot([each.low, each.high], [0, 0], color=colour, linewidth=4, zorder=3)
            axes.plot(each.percentile, 0, "D", color=colour, markeredgecolor="white", zorder=4)
    if drawn:
        _fit_signed(axes, drawn)
        axes.set(xlabel="percentile", ylabel=f"difference, ms{_scale_note(axes)}", xlim=(0, 100))


def _tail(axes: Axes, segment: Segment, colours: Colours) -> None:
    values: list[float] = []
    for arm in segment.arms:
        if points := [each for each in arm.distribution if each.p >= _TAIL_FROM]:
            _line(axes, points, color=colours[arm.arm])
            values += [each.value for each in points]
    _fit_positive(axes, "y", values)
    axes.set(xlabel="percentile", ylabel=f"time, ms{_scale_note(axes)}", xticks=range(80, 101, 5))


def _percentiles(axes: Axes, segment: Segment, colours: Colours) -> None:
    values: list[float] = []
    for place, arm in enumerate(segment.arms):
        shift = 0.5 * ((place + 0.5) / len(segment.arms) - 0.5)
        for at, each in enumerate(arm.percentiles):
            if each.value is None:
                continue
            values.append(each.value)
            face = colours[arm.arm] if each.status == "ok" else "white"
            axes.plot(at + shift, each.value, "o", color=colours[arm.arm], mfc=face, markersize=4)
            if each.bootstrap.low is not None and each.bootstrap.high is not None:
                axes.vlines(at + shift, each.bootstrap.low, each.bootstrap.high, colours[arm.arm])
        axes.set_xticks(range(len(arm.percentiles)), [f"p{each.p:g}" for each in arm.percentiles])
    _fit_positive(axes, "y", values)
    axes.set(xlabel="percentile", ylabel=f"time, ms{_scale_note(axes)}")


def _histogram(axes: Axes, segment: Segment, colours: Colours) -> None:
    edges: list[float] = []
    for arm in segment.arms:
        if arm.histogram:
            edges = [arm.histogram[0].low, *(bar.high for bar in arm.histogram)]
            shares = [bar.share for bar in arm.histogram]
            axes.stairs(shares, edges, color=colours[arm.arm], linewidth=1.5)
    _fit_positive(axes, "x", edges)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel=f"time, ms{_scale_note(axes)}", ylabel="share of connections")


def _per_client(axes: Axes, segment: Segment, colours: Colours) -> None:
    drawn = {
        c.arm: c.per_client for c in segment.comparisons if c.per_client and c.per_client.paths > 1
    }
    for arm, clients in drawn.items():
        _line(axes, clients.curve, color=colours[arm])
    if drawn:
        _line(axes, next(iter(drawn.values())).noise, color=_GUIDE, style="--")
        _fit_signed(axes, [point.value for clients in drawn.values() for point in clients.curve])
        axes.set(xlabel="percentile of clients", ylabel=f"difference, ms{_scale_note(axes)}")


def _line(axes: Axes, points: Sequence[Point], *, color: str, style: str = "-") -> None:
    axes.plot([each.p for each in points], [each.value for each in points], style, color=color)


def _fit_positive(axes: Axes, name: str, values: Sequence[float]) -> None:
    if values and max(values) > _LOG_RATIO * min(values) > 0:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        few_decades = max(values) < 300 * min(values)
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if few_decades else (1,)))
        axis.set_major_formatter(FuncFormatter(_plain))
        axis.set_minor_formatter(NullFormatter())


def _fit_signed(axes: Axes, values: Sequence[float]) -> None:
    """A tail of seconds must not flatten a median of milliseconds."""
    axes.axhline(0, color=_GUIDE, linewidth=1)
    typical = float(np.quantile(np.abs(values), 0.25))
    if max(np.abs(values)) > 4 * _LOG_RATIO * typical > 0:
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(typical)))
        axes.yaxis.set_major_formatter(FuncFormatter(_plain))
        axes.autoscale(axis="y")


def _scale_note(axes: Axes) -> str:
    return "" if axes.get_xscale() == axes.get_yscale() == "linear" else " (log scale)"


def _plain(value: float, position: int | None) -> str:
    return f"{value:,g}".replace("-", "−")
