"""Ordinary rollouts on which a pooled comparison is confidently wrong, each with its right answer.

A model makes one run's records. Its judge says whether the report's answer is right.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bench.calibration.records import (
    DAY_S,
    OBSERVED,
    named,
    numbered,
    probes,
    records,
)
from pqmeter_analysis.model.report import Comparison, Report


@dataclass(frozen=True)
class Rollout:
    """`added_ms` is the true cost, where it is the same everywhere and the arms can be matched."""

    model: Callable[[np.random.Generator], pl.DataFrame]
    is_right: Callable[[Report], bool]
    added_ms: float | None = None
    options: dict = field(default_factory=dict)


def compared(report: Report) -> Comparison:
    return report.segments[0].comparisons[0]


def _fleet(rng, count, clients):
    return rng.integers(clients, size=count), rng.random(count) < 0.5, rng.random(count) * DAY_S


def _noise(rng, count, spread=0.1):
    return rng.lognormal(0, spread, count)


def near_probes_pay(rng, probe_count=50):
    probe, in_arm, second = _fleet(rng, 20_000, probe_count)
    usual = np.where(probe < 15, 11, 100 + 4 * probe)
    ms = usual * _noise(rng, len(probe), 0.05) + in_arm * np.where(probe < 15, 50, 0.3)
    return records(in_arm, ms, second=second, **probes(probe))


def one_target_pays(rng, probe_count=50, added=300):
    probe, in_arm, second = _fleet(rng, 45_000, probe_count)
    target = rng.integers(30, size=len(probe))
    ms = rng.uniform(20, 400, (probe_count, 30))[probe, target] * _noise(rng, len(probe), 0.03)
    ms += in_arm * (target == 7) * added
    return records(in_arm, ms, second=second, target=numbered("target", target), **probes(probe))


def one_hour_pays(rng):
    probe, in_arm, second = _fleet(rng, 30_000, 60)
    ms = rng.uniform(20, 100, 60)[probe] * _noise(rng, len(probe))
    return records(
        in_arm, ms + 2000 * in_arm * (second // 3600 == 13), second=second, **probes(probe)
    )


def three_probes_fail(rng):
    probe, in_arm, second = _fleet(rng, 20_000, 100)
    ms = rng.uniform(20, 100, 100)[probe] * _noise(rng, len(probe))
    return records(
        in_arm, np.where(in_arm & (probe < 3), np.inf, ms), second=second, **probes(probe)
    )


def more_of_the_near_target(rng):
    probe, _, second = _fleet(rng, 20_000, 60)
    is_far = rng.random(len(probe)) < 0.5
    in_arm = rng.random(len(probe)) < np.where(is_far, 0.1, 0.6)
    ms = np.where(is_far, 150, 30) * rng.lognormal(0, 0.1, 60)[probe] * _noise(rng, len(probe))
    target = named(["near", "far"], is_far)
    return records(in_arm, ms + 20 * in_arm, second=second, target=target, **probes(probe))


def ramp_while_the_network_improves(rng):
    probe, _, second = _fleet(rng, 20_000, 60)
    in_arm = rng.random(len(probe)) < 0.2 + 0.4 * second / DAY_S
    ms = (130 - 90 * second / DAY_S) * rng.lognormal(0, 0.1, 60)[probe] * _noise(rng, len(probe))
    return records(in_arm, ms + 12 * in_arm, second=second, **probes(probe))


def more_resumption(rng):
    client, in_arm, second = _fleet(rng, 20_000, 500)
    resumed = rng.random(len(client)) < np.where(in_arm, 0.97, 0.1)
    ms = np.where(resumed, 25, 65) * rng.lognormal(0, 0.2, 500)[client] * _noise(rng, len(client))
    return records(in_arm, ms + 15 * in_arm, second=second, client=client, resumed=resumed)


def nearer_clients_offer_it(rng):
    client, _, second = _fleet(rng, 15_000, 1500)
    rtt = 40 * rng.lognormal(0, 0.6, 1500)
    in_arm = (rng.random(1500) < 1 / (1 + (rtt / 40) ** 2))[client]
    ms = rtt[client] * (1 + rng.exponential(0.05, len(client))) + 3 + 15 * in_arm
    return records(in_arm, ms, second=second, client=client, rtt_ms=rtt[client], **OBSERVED)


def one_after_the_other(rng):
    second = np.arange(4000)
    in_arm = second >= 2000
    ms = np.where(in_arm, 45, 50) * _noise(rng, 4000, 0.05)
    return records(in_arm, ms, second=second, **probes(np.zeros(4000, dtype=int)))


def sampled_successes(rng):
    """Two million connections, of which the store gets every failure and few successes."""
    counts = [rng.binomial(10**6, chance) for chance in (0.02, 0.98e-3, 0.03, 0.97e-3)]
    kind = rng.permutation(np.repeat(np.arange(4), counts))
    failed = kind % 2 == 0
    ms = np.where(failed, np.inf, 50 * _noise(rng, len(kind)))
    return records(
        kind >= 2,
        ms,
        second=np.arange(len(kind)),
        sample_rate=np.where(failed, 1, 0.001),
        **probes(rng.integers(5, size=len(kind))),
    )


def whole_milliseconds(usual_ms, added_ms):
    def model(rng):
        in_arm = rng.random(20_000) < 0.5
        ms = usual_ms + rng.normal(0, 0.3, 20_000) + added_ms * in_arm
        return records(in_arm, np.round(ms))

    return model


def a_backend_lacks_it(rng):
    client, in_arm, second = _fleet(rng, 10_000, 100)
    is_hybrid = in_arm & (rng.random(len(client)) < 0.6)
    groups = ["X25519", "X25519MLKEM768"]
    return records(
        in_arm,
        50 * _noise(rng, len(client), 0.05) + 0.3 * is_hybrid,
        second=second,
        offered_group=named(groups, in_arm),
        negotiated_group=named(groups, is_hybrid),
        **probes(client),
    )


def _is(decision):
    return lambda report: compared(report).verdict.decision == decision


def _names(*values):
    def is_right(report):
        found = {each.value for each in compared(report).hotspots}
        opens = compared(report).hotspots and compared(report).hotspots[0].value in report.answer[0]
        return _is("over_budget")(report) and found == set(values) and bool(opens)

    return is_right


def _adds(ms):
    def is_right(report):
        added = compared(report).differences[0].value
        return _is("over_budget")(report) and abs(added - ms) < 0.1 * ms

    return is_right


def _keeps_its_failures(report):
    return _is("over_budget")(report) and not report.method.exclusions.outage


def _gives_the_share(report):
    share = report.segments[0].arms[1].fallback_rate
    return _is("undecided")(report) and f"{100 * share:.3g}%" in report.answer[0]


ROLLOUTS = {
    "1. On 15 near probes of 50 it takes 61 ms, not 11": Rollout(
        near_probes_pay, _names(*(f"probe-{at}" for at in range(15)))
    ),
    "2. One target of 30 adds 300 ms": Rollout(one_target_pays, _names("target-7")),
    "3. One hour of 24 adds 2 s": Rollout(one_hour_pays, _names("2027-01-15T13:00:00Z")),
    "4. Three probes of 100 fail every hybrid handshake": Rollout(
        three_probes_fail, _names("probe-0", "probe-1", "probe-2")
    ),
    "5. It adds 20 ms, and has more of the near target": Rollout(
        more_of_the_near_target, _adds(20), 20
    ),
    "6. It adds 12 ms, and ramps up as the network gets faster": Rollout(
        ramp_while_the_network_improves, _adds(12), 12
    ),
    "7. It adds 15 ms, and resumes far more often": Rollout(more_resumption, _adds(15), 15),
    "8. It adds 15 ms, and nearer clients offer it": Rollout(
        nearer_clients_offer_it, _adds(15), 15
    ),
    "9. The arms ran one after the other": Rollout(one_after_the_other, _is("undecided")),
    "10. 3% fail against 2%, and successes are sampled": Rollout(
        sampled_successes, _keeps_its_failures
    ),
    "11. Whole milliseconds: 5.3 added where 5 are allowed": Rollout(
        whole_milliseconds(20, 5.3), _is("undecided")
    ),
    "11. Whole milliseconds: 0.2 added where 0.5 are allowed": Rollout(
        whole_milliseconds(20.4, 0.2), _is("undecided"), options={"budget": "p50=0.5ms"}
    ),
    "12. 40% of the arm fall back": Rollout(a_backend_lacks_it, _gives_the_share),
    **{
        f"13. Identical arms on {count} probes and 30 targets": Rollout(
            lambda rng, count=count: one_target_pays(rng, count, added=0), _is("within_budget")
        )
        for count in (49, 50)
    },
}
