"""The post-quantum share over time, as SVG. Names stay out of it: the page holds the legend."""

import io
import threading
from collections.abc import Sequence

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pqmeter_analysis.model.adoption import SegmentShare

# The whole is dark, and segments have Okabe and Ito's colours.
COLOURS = ("#333333", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")

_MATPLOTLIB = threading.Lock()  # It is not safe for threads.


def share_over_time(segments: Sequence[SegmentShare]) -> bytes:
    with _MATPLOTLIB:
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        axes = figure.add_subplot()
        for segment, colour in zip(segments, COLOURS, strict=False):
            starts = [round(each.start.timestamp()) for each in segment.periods]
            shares = np.array([each.post_quantum_share for each in segment.periods], dtype=float)
            width = 1.2 if segment.segment else 2.5
            times = np.array(starts, dtype="datetime64[s]")
            axes.plot(times, shares, ".-", color=colour, linewidth=width, clip_on=False)
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(ylim=(0, 1), ylabel="post-quantum", xlabel="UTC")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#E6E6E6")
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
