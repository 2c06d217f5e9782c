"""How the arms were given out, as far as the connections show it."""

import numpy as np

from pqmeter_analysis.model.terms import ABSENT, ROUND_TRIP, TIME
from pqmeter_analysis.planning.resampling import is_timed
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.statistics.arrays import Flags, Integers, numbered, summed
from pqmeter_analysis.summaries.rows import Rows

_HARDLY_ANY = 0.02
_CHOSEN_BY_AN_ARM = {ROUND_TRIP, "transport", "tls_version"}


def share_in_mixed(values: Integers, in_arm: Flags, known: Flags | bool = True) -> float:
    """The larger of the two arms' shares of connections whose value the other arm has too."""
    ours, theirs = summed(values, in_arm & known), summed(values, ~in_arm & known)
    both = (ours > 0) & (theirs > 0)
    return float(max(ours[both].sum() / in_arm.sum(), theirs[both].sum() / (~in_arm).sum()))


def clients_use_both(pair: Rows, in_arm: Flags) -> bool:
    clients = pair.coded("client")
    return share_in_mixed(clients.codes, in_arm, ~clients.is_null[clients.codes]) >= 0.5


def clients_moved_over(pair: Rows, in_arm: Flags) -> bool:
    """Whether clients change their arm much more seldom than drawing it each time would make
    them, as when a rollout moves each one over for good.
    """
    if not is_timed(pair):
        return False
    client = pair.coded("client").codes
    order = np.lexsort((in_arm, pair.time_us, client))
    changes = np.count_nonzero((np.diff(client[order]) == 0) & np.diff(in_arm[order]))
    ours, total = summed(client, in_arm), summed(client, None)
    return bool(changes < 0.5 * (2 * ours * (total - ours) / np.maximum(total, 1)).sum())


def client_clusters(pair: Rows) -> Integers:
    """A number for each client. A connection without one stands alone."""
    clients = pair.coded("client")
    alone = len(clients.keys) + np.arange(len(pair))
    return np.where(clients.is_null[clients.codes], alone, clients.codes)


def part_of_the_arm(pair: Rows, in_arm: Flags, study: Study) -> set[str]:
    """The fields that must not be matched, since they are what is being compared."""
    fields = set()
    if study.options.metric == "connect":
        fields.add(ROUND_TRIP)
    if study.contents.in_lab:
        fields |= {TIME, *_CHOSEN_BY_AN_ARM}
    if _probes_run_both(pair, in_arm, study):
        fields |= _CHOSEN_BY_AN_ARM
    if study.contents.side == "server" and not study.observational and pair.has("vantage"):
        vantages = pair.coded("vantage").codes
        if share_in_mixed(vantages, in_arm) < _HARDLY_ANY:
            fields.add("vantage")
    return fields


def _probes_run_both(pair: Rows, in_arm: Flags, study: Study) -> bool:
    """One run of a probe may send its arms to different addresses, or over TCP and QUIC."""
    if study.contents.side != "client" or study.observational:
        return False
    clients = pair.coded("client")
    places, is_run = clients.codes, pair.column("is_probe")
    if pair.has("run"):
        runs = pair.coded("run")
        places = numbered(places.astype(np.int64) * len(runs.keys) + runs.codes)[1]
        if "imported" not in study.contents.origins:
            is_run = is_run | ~(runs.is_null[runs.codes] | clients.is_null[clients.codes])
    return share_in_mixed(places, in_arm, is_run) >= 0.5


def is_missing(rows: Rows, field: str) -> Flags:
    if field in (TIME, ROUND_TRIP):
        return np.asarray((rows.time_us if field == TIME else rows.rtt_ns) == ABSENT)
    coded = rows.coded(field)
    return coded.is_null[coded.codes]


def failures_lack(rows: Rows, field: str) -> bool:
    """Whether the field is null for failures more often than for successes, as `resumed` is."""
    successes = len(rows.successes)
    if successes in (0, len(rows)):
        return False
    missing = is_missing(rows, field)
    return bool(missing[successes:].mean() > missing[:successes].mean() + _HARDLY_ANY)


def failures_have(rows: Rows, field: str) -> bool:
    """Whether failures have the same values of a field as successes, so that they can be matched.

    A value such as `unknown`, which only failures have, would set 100% against 100%.
    """
    successes = len(rows.successes)
    if field == "resumed" or failures_lack(rows, field):
        return False
    if field in (TIME, ROUND_TRIP) or successes == len(rows):
        return True
    coded = rows.coded(field)
    succeeds = summed(coded.codes[:successes], None, len(coded.keys)) > 0
    return bool(succeeds[coded.codes[successes:]].mean() > 1 - _HARDLY_ANY)
