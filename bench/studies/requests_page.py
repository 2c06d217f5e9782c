"""Writes the tables and the chart of docs/studies/requests.md from stored records.

Example: pqmeter lab requests && python bench/studies/requests_page.py
"""

import statistics

from page import PUBLISHED, STYLES, cell, chart, plot_intervals, triple, write_table
from stored import StoredPart, arm_of, difference, in_percent, percentile, regenerate, segment

REQUESTS = (1, 2, 10, 25)
PUBLISHED_MS = {
    "ECDHE": (10.8, 15.1, 52.6, 124.2),
    "BIKE-C": (19.9, 24.4, 61.4, 133.2),
    "SIKE-C": (169.6, 180.3, 219.1, 288.1),
    "SIKE-assembly": (20.1, 24.5, 62.0, 133.3),
}
PUBLISHED_BYTES = {"ECDHE": 3061, "BIKE-C": 8961, "SIKE-C": 3739}
PUBLISHED_MESSAGES = {
    "ECDHE": (218, 338, 75),
    "BIKE-C": (220, 3288, 3023),
    "SIKE-C": (214, 672, 423),
}
# In TLS 1.2 with AES-GCM, and with each record's header.
RECORD_HEADER, SERVER_HELLO_DONE, CHANGE_CIPHER_AND_FINISHED = 5, 9, 6 + 45
MESSAGES = ("client_hello", "server_hello", "certificate", "certificate_verify")


def everything(*parts: StoredPart) -> None:
    reports, records = {}, {}
    for part in parts:
        report = part.report("labels.requests", metric="ttlb", percentiles=[50])
        for arm in report.segments[0].arms:
            reports.setdefault(arm.arm, report)
            records.setdefault(arm.arm, [r for r in part.records if r["arm"] == arm.arm])
    arms = sorted(reports, key=lambda arm: (arm != "ECDHE", arm))
    _times(arms, reports)
    _bytes_and_operations(arms, reports, records)
    _chart(reports)


def _published_percent(arm: str) -> list[float]:
    pairs = zip(PUBLISHED_MS[arm], PUBLISHED_MS["ECDHE"], strict=True)
    return [100 * (own / classical - 1) for own, classical in pairs]


def _times(arms, reports) -> None:
    header = ["Arm", "", "1 request", "2", "10", "25"]
    times, costs = [], []
    for arm in arms:
        report = reports[arm]
        places = [segment(report, count) for count in REQUESTS]
        if arm in PUBLISHED_MS:
            times.append([arm, "published", *map(str, PUBLISHED_MS[arm])])
            times.append(["", "ours", *(cell(triple(percentile(at, arm)), 1) for at in places)])
        if arm == "ECDHE":
            continue
        ours = [
            cell(triple(difference(at, arm)), 2, signed=True)
            + f", {in_percent(report, at, arm)[0]:+.0f}%".replace("-", "−")
            for at in places
        ]
        costs.append([arm, "ours", *ours])
        if arm in PUBLISHED_MS:
            both = zip(PUBLISHED_MS[arm], PUBLISHED_MS["ECDHE"], strict=True)
            costs.append(["", "published", *(f"{a - b:+.1f}, {a / b - 1:+.0%}" for a, b in both)])
    write_table("requests", "times", header, times)
    write_table("requests", "costs", header, costs)


def _bytes_and_operations(arms, reports, records) -> None:
    rows = []
    for arm in ("ECDHE", "BIKE-C", "SIKE-C", "ML-KEM-C"):
        sizes = arm_of(segment(reports[arm]), arm).bytes
        total = sizes["handshake_sent"] + sizes["handshake_received"]
        theirs = f"{PUBLISHED_BYTES[arm]:,}" if arm in PUBLISHED_BYTES else ""
        figures = [*(sizes[message] for message in MESSAGES), total]
        rows.append([arm.removesuffix("-C"), *(f"{size:,.0f}" for size in figures), theirs])
    header = ["Arm", "ClientHello", "ServerHello", "Certificate", "CertificateVerify"]
    write_table("requests", "bytes", [*header, "Whole handshake", "Published"], rows)
    rows = [
        [
            arm,
            records[arm][0]["kem_path"],
            *(
                f"{statistics.median(record[step] for record in records[arm]) / 1000:.2f}"
                for step in ("keygen_us", "decaps_us")
            ),
        ]
        for arm in ("BIKE-assembly", "BIKE-C-both-sides", "SIKE-assembly", "ML-KEM-assembly")
    ]
    header = ["Arm", "Client's code path", "Key generation, ms", "Decapsulation, ms"]
    write_table("requests", "operations", header, rows)


def as_it_was_run(part: StoredPart) -> None:
    report = part.report("labels.requests", metric="ttlb", percentiles=[50])
    places = [segment(report, count) for count in REQUESTS]
    times, sizes = [], []
    for arm, published in PUBLISHED_MESSAGES.items():
        times.append([arm, "published", *map(str, PUBLISHED_MS[arm])])
        times.append(["", "ours", *(cell(triple(percentile(at, arm)), 1) for at in places)])
        ours = _tls12_messages(arm_of(segment(report), arm).bytes)
        rest = PUBLISHED_BYTES[arm] - sum(published)
        theirs = (*published, rest, PUBLISHED_BYTES[arm])
        sizes.append([arm.removesuffix("-C"), "published", *(f"{size:,}" for size in theirs)])
        sizes.append(["", "ours", *(f"{size:,.0f}" for size in ours)])
    write_table("requests", "tls12-times", ["Arm", "", "1 request", "2", "10", "25"], times)
    header = ["Arm", "", "ClientHello", "ServerKeyExchange", "ClientKeyExchange", "All else"]
    write_table("requests", "tls12-bytes", [*header, "Whole handshake"], sizes)


def _tls12_messages(sizes: dict[str, float]) -> list[float]:
    """A record has no field for the key exchanges. They are what the other messages leave."""
    hello, server_hello, certificate = (sizes[name] + RECORD_HEADER for name in MESSAGES[:3])
    sent, received = sizes["handshake_sent"], sizes["handshake_received"]
    from_server = received - server_hello - certificate - SERVER_HELLO_DONE
    exchanges = [size - CHANGE_CIPHER_AND_FINISHED for size in (from_server, sent - hello)]
    return [hello, *exchanges, sent + received - hello - sum(exchanges), sent + received]


def _chart(reports) -> None:
    groups = [("BIKE-C", "BIKE-assembly", "ML-KEM-assembly"), ("SIKE-C", "SIKE-assembly")]
    with chart("requests", panels=2) as panels:
        for axes, arms in zip(panels, groups, strict=True):
            for style, arm in zip(STYLES, arms, strict=False):
                report = reports[arm]
                points = [in_percent(report, segment(report, count), arm) for count in REQUESTS]
                plot_intervals(axes, REQUESTS, points, label=f"{arm}, ours", **style)
                if arm in PUBLISHED_MS:
                    dotted = PUBLISHED | {"color": style["color"], "linestyle": ":"}
                    axes.plot(
                        REQUESTS, _published_percent(arm), label=f"{arm}, published", **dotted
                    )
            axes.set(xlabel="Requests on the connection", xticks=REQUESTS)
            axes.set(ylabel="Increase in median time over ECDHE (%)")
            axes.legend()


if __name__ == "__main__":
    regenerate(
        __doc__,
        {("requests/current", "requests/sike"): everything, ("requests/tls12",): as_it_was_run},
    )
