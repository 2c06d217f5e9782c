"""Shares over time, as SVG. Names stay out of it: the page holds the legend."""

import io
import threading
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

# The whole is dark, and segments have Okabe and Ito's colours.
COLOURS = ("#333333", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")

Line = Sequence[tuple[datetime, float | None]]

_MATPLOTLIB = threading.Lock()  # It is not safe for threads.


def shares_over_time(lines: Sequence[Line], *, label: str) -> bytes:
    """The first line is the whole's."""
    with _MATPLOTLIB:
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        axes = figure.add_subplot()
        for line, colour in zip(lines, COLOURS, strict=False):
            starts = [round(start.timestamp()) for start, _ in line]
            shares = np.array([share for _, share in line], dtype=float)
            width = 2.5 if colour == COLOURS[0] else 1.2
            times = np.array(starts, dtype="datetime64[s]")
            axes.plot(times, shares, ".-", color=colour, linewidth=width, clip_on=False)
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(ylim=(0, 1), ylabel=label, xlabel="UTC")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#E6E6E6")
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
