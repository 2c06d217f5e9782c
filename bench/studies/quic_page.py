"""Writes the tables and the chart of docs/studies/quic.md from stored records.

Example: pqmeter lab quic && python bench/studies/quic_page.py
"""

import statistics

from page import STYLES, cell, chart, triple, write_table
from stored import StoredPart, difference, percentile, regenerate, segment

from pqmeter_analysis.model.quantities import size_bytes

PAGE = "quic"
CLASSICAL, HYBRID = ARMS = ("X25519", "X25519MLKEM768")
TRANSPORTS = {"quic": "QUIC", "tcp": "TCP"}
PERCENTILES = (50, 75, 90, 95)


def _values(part: StoredPart, label: str, key) -> list[str]:
    return sorted({record["labels"][label] for record in part.records}, key=key)


def _own(part: StoredPart, arm: str, **labels: str) -> list[dict]:
    return [r for r in part.records if r["arm"] == arm and labels.items() <= r["labels"].items()]


def loss(part: StoredPart) -> None:
    report = part.report("labels.transport", "loss", metric="ttlb", percentiles=PERCENTILES)
    times, delays = [], []
    for transport, name in TRANSPORTS.items():
        for share in _values(part, "loss", key=lambda text: float(text.rstrip("%"))):
            where = segment(report, transport, share)
            base = (f"{percentile(where, CLASSICAL, p).value:,.0f}" for p in PERCENTILES)
            added = (
                cell(triple(difference(where, HYBRID, p)), 1, signed=True) for p in PERCENTILES
            )
            times += [[name, share, CLASSICAL, *base], ["", "", "the hybrid adds", *added]]
            own = [_own(part, arm, transport=transport, loss=share) for arm in ARMS]
            delays.append([name, share, *(_delayed(each, ms) for ms in (25, 900) for each in own)])
    write_table(PAGE, "loss", ["Transport", "Loss", "", *(f"p{p}" for p in PERCENTILES)], times)
    header = [f"{delay}, {arm}" for delay in ("Delayed", "By a second") for arm in ARMS]
    write_table(PAGE, "delayed", ["Transport", "Loss", *header], delays)


def _delayed(records: list[dict], by_ms: float) -> str:
    """The share that failed, or took this much longer than the fastest."""
    times = [record["ttlb_us"] for record in records if record["ttlb_us"] is not None]
    limit = min(times) + 1000 * by_ms
    return f"{1 - sum(time < limit for time in times) / len(records):.1%}"


def amplification(part: StoredPart) -> None:
    sizes = _values(part, "padded_size", key=size_bytes)
    lines = [(transport, arm) for transport in TRANSPORTS for arm in ARMS]

    def median_ms(transport: str, arm: str, size: str) -> float:
        own = _own(part, arm, transport=transport, padded_size=size)
        return statistics.median(record["ttlb_us"] for record in own) / 1000

    names = [f"{TRANSPORTS[transport]}, {arm}" for transport, arm in lines]
    rows = [[size, *(f"{median_ms(*line, size):.0f}" for line in lines)] for size in sizes]
    write_table(PAGE, "amplification", ["Chain", *names], rows)
    with chart("quic", panels=2) as panels:
        for axes, (transport, title) in zip(panels, TRANSPORTS.items(), strict=True):
            for style, arm, marker_size in zip(STYLES, ARMS, (9, 5), strict=False):
                times = [median_ms(transport, arm, size) for size in sizes]
                kilobytes = [size_bytes(size) / 1000 for size in sizes]
                axes.plot(kilobytes, times, label=arm, markersize=marker_size, **style)
            axes.set(title=f"{title}, with a round trip of 50 ms", xlabel="Certificate chain (kB)")
            axes.set(ylabel="Median time to Finished (ms)", ylim=(0, 175), yticks=range(0, 151, 50))
            axes.legend(loc="lower right")


if __name__ == "__main__":
    regenerate(__doc__, {("quic/loss",): loss, ("quic/amplification",): amplification})
