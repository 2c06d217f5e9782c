"""Rollouts that mislead a comparison which looks at one field at a time, or at the whole alone."""

import numpy as np
import polars as pl

from bench.calibration.records import DAY_S, failing, labelled, named, numbered, probes, records
from bench.calibration.rollouts import Rollout, compared
from pqmeter_lab.simulated_fleet import CLASSICAL, SMALL_AND_SLOW, Fleet
from pqmeter_reports.render import render

COUNT = 30_000
SYSTEMS = ["android", "ios", "linux", "macos", "windows"]


def _users(rng, count=COUNT, clients=3000):
    """Each connection's client, its time of day, and a factor for how slow it is."""
    client = rng.integers(clients, size=count)
    slowness = rng.lognormal(0, 0.1, clients)[client] * rng.lognormal(0, 0.05, count)
    return client, rng.random(count) * DAY_S, slowness


def with_a_pair_of_fields(added_ms, *, where_slow):
    def model(rng):
        client, second, slowness = _users(rng)
        system, country = client % 2, client // 2 % 2
        is_slow = system == country
        in_arm = rng.random(3000)[client] < np.where(is_slow == where_slow, 0.85, 0.15)
        ms = np.where(is_slow, 42, 30) * slowness + added_ms * in_arm
        fields = {"os": named(SYSTEMS, system), "country": named(["DE", "IN"], country)}
        return records(in_arm, ms, second=second, client=client, **fields)

    return model


def with_a_label(rng, agreement=0.85):
    client, second, slowness = _users(rng)
    is_new = client % 2 == 0
    in_arm = (rng.random(COUNT) < agreement) == is_new
    ms = np.where(is_new, 40, 58) * slowness + 12 * in_arm
    labels = labelled("app", ["7.1", "8.0"], is_new)
    return records(in_arm, ms, second=second, client=client, labels=labels)


def a_few_pay(field):
    def model(rng):
        client, second, slowness = _users(rng)
        in_arm, pays = rng.random(COUNT) < 0.5, rng.random(COUNT) < 0.04
        own = {"transport": named(["tcp", "quic"], pays)}
        if field != "transport":
            own = {"labels": labelled(field, ["direct", "proxied"], pays)}
        ms = 80 * slowness + in_arm * (0.3 + 30 * pays)
        return records(in_arm, ms, second=second, client=client, **own)

    return model


def everyone_pays(rng):
    client, second, slowness = _users(rng)
    in_arm, is_android = rng.random(COUNT) < 0.5, client % 5 == 0
    # One country holds twice the usual share of Android, and is innocent.
    country = np.where(is_android & (client % 3 == 0), 0, client // 5 % 6)
    ms = 80 * slowness + in_arm * (20 + 40 * is_android)
    fields = {"os": named(SYSTEMS, client % 5), "country": numbered("country", country)}
    return records(in_arm, ms, second=second, client=client, **fields)


def simulated_fleet(rng, connections=300_000):
    arms, seed = (CLASSICAL, SMALL_AND_SLOW), int(rng.integers(2**31))
    return pl.concat(Fleet(connections=connections, clients=2000, arms=arms, seed=seed).batches())


def ramp_to_everyone(rng, added_ms=12):
    client, second, slowness = _users(rng)
    in_arm = rng.random(COUNT) < 4 * second / DAY_S - 0.4
    ms = (70 - 30 * second / DAY_S) * slowness + added_ms * in_arm
    return records(in_arm, ms, second=second, client=client)


def mixed_clocks(rng):
    in_arm, is_coarse = rng.random(COUNT) < 0.5, rng.random(COUNT) < 0.4
    ms = rng.normal(20, 0.5, COUNT) + 5.2 * in_arm
    return records(in_arm, np.where(is_coarse, np.round(ms), ms))


def dying_inside_the_hello(side):
    """Health checks are ten times as many, and do not count."""

    def model(rng):
        client, second, slowness = _users(rng)
        in_arm, luck = rng.random(COUNT) < 0.5, rng.random(COUNT)
        died, is_check = luck < 0.03, (luck > 0.75) & (side == "server")
        ms = np.where(died | is_check, np.inf, 50 * slowness + 0.3 * in_arm)
        return records(in_arm, ms, second=second, client=client, side=side).with_columns(
            arm=named(["A", "B", "unknown"], np.where(died | is_check, 2, in_arm)),
            handshake_bytes_received=np.where(is_check, 0, 1448),
        )

    return model


def a_path_where_the_baseline_fails(rng):
    place = np.arange(16_000)
    in_arm, probe = place % 2 == 1, place // 2 % 4
    ms = 30 * rng.lognormal(0, 0.03, len(place)) + in_arm * np.where(probe == 0, 40, 4.3)
    ms = failing(ms, rng, (probe == 3) & ~in_arm)
    return records(in_arm, ms, second=place, **probes(probe))


def a_slow_tail(rng):
    in_arm = rng.random(COUNT) < 0.5
    ms = 50 * rng.lognormal(0, 0.1, COUNT) + 500 * in_arm * (rng.random(COUNT) < 0.1)
    return records(in_arm, ms, os=named(SYSTEMS, rng.integers(5, size=COUNT)))


def _verdict(report):
    return compared(report).verdict.decision


def _names(report):
    return [f"{each.field}={each.value}" for each in compared(report).hotspots]


def _adds(ms, decision):
    def is_right(report):
        added = compared(report).differences[0].value
        return _verdict(report) == decision and abs(added - ms) < 1.5 and not _names(report)

    return is_right


def _is_not_over(report):
    added = compared(report).differences[0].value
    return _verdict(report) != "over_budget" and abs(added - 1) < 1.5 and not _names(report)


def _blames(name):
    def is_right(report):
        return (_verdict(report), _names(report)) == (
            "over_budget",
            [name],
        ) and name in report.answer[0]

    return is_right


def _blames_everyone(report):
    says = report.answer[0]
    is_worded = "Over budget for everyone" in says and "would not be enough" in says
    added = compared(report).everyone_else.differences[0].value if _names(report) else 0
    return _names(report) == ["os=android"] and is_worded and abs(added - 20) < 1


def _blames_slow_processors(report):
    return "os=android" in _names(report) and set(_names(report)) <= {"os=android", "os=chromeos"}


def _judges_the_ramp(report):
    return _adds(12, "over_budget")(report) and "while both arms ran" in report.answer[0]


def _allows_for_the_clock(report):
    median = compared(report).differences[0]
    return median.low < 5.2 < median.high and _verdict(report) != "within_budget"


def _gives_the_unknown_share(share):
    def is_right(report):
        said = [float(w.rstrip("%")) for w in report.answer[0].split() if w.endswith("%")]
        is_given = any(abs(each - share) < 0.6 for each in said)
        return (compared(report).verdict.code, len(report.segments[0].comparisons)) == (
            "unknown_arm",
            1,
        ) and is_given

    return is_right


def _prices_three_paths(report):
    failing_path = compared(report).paths[3]
    is_worded = (
        "On 2 of the others" in report.answer[0] and "No cost can be given" in report.answer[0]
    )
    return failing_path.differences[0].value is None and is_worded


def _names_the_filter(report):
    texts = (render(report, form) for form in ("text", "html", "csv"))
    return "os=ios" in report.answer[0] and all("os=ios" in each for each in texts)


MISLEADING = {
    "14. It adds 1 ms, and goes with a slow pair of fields": Rollout(
        with_a_pair_of_fields(1, where_slow=True), _is_not_over, 1
    ),
    "15. It adds 12 ms, and goes with a quick pair of fields": Rollout(
        with_a_pair_of_fields(12, where_slow=False), _adds(12, "over_budget"), 12
    ),
    "16. It adds 12 ms, and goes with a label": Rollout(with_a_label, _adds(12, "over_budget"), 12),
    "17. The 4% over QUIC pay 30 ms": Rollout(a_few_pay("transport"), _blames("transport=quic")),
    "17. The 4% with one label pay 30 ms": Rollout(a_few_pay("route"), _blames("route=proxied")),
    "18. Everyone pays 20 ms, and Android 60": Rollout(everyone_pays, _blames_everyone),
    "19. The simulated fleet, where slow processors pay": Rollout(
        simulated_fleet, _blames_slow_processors, options={"baseline": None}
    ),
    "20. It adds 12 ms, and ramps to 100%": Rollout(ramp_to_everyone, _judges_the_ramp, 12),
    "21. It adds 5.2 ms, and 40% have whole milliseconds": Rollout(
        mixed_clocks, _allows_for_the_clock, 5.2
    ),
    "22. On a server, 4% die inside the hello": Rollout(
        dying_inside_the_hello("server"), _gives_the_unknown_share(4)
    ),
    "23. A client's import has failures of no arm": Rollout(
        dying_inside_the_hello("client"), _gives_the_unknown_share(3)
    ),
    "24. On one path the baseline always fails": Rollout(
        a_path_where_the_baseline_fails, _prices_three_paths
    ),
    "25. The budget names only p50, and p95 is far over": Rollout(
        a_slow_tail, lambda r: _verdict(r) == "over_budget", options={"budget": "p50=100ms"}
    ),
    "25. The same, with p95=none": Rollout(
        a_slow_tail, lambda r: r.within_budget, options={"budget": "p50=100ms,p95=none"}
    ),
    "26. A report with --where": Rollout(
        everyone_pays, _names_the_filter, options={"where": ["os=ios"]}
    ),
}
