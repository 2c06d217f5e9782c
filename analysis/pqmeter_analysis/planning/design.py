"""How the arms were given out, which says what a comparison may adjust for."""

import numpy as np

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.terms import FEW_VALUES, ROUND_TRIP, TIME
from pqmeter_analysis.statistics.arrays import Flags, Integers, numbered, stable_order, summed
from pqmeter_analysis.summaries.contents import Contents
from pqmeter_analysis.summaries.look import HARDLY_ANY, Look
from pqmeter_analysis.summaries.plan import Design

MANY_CLIENTS = 50

_SELDOM = 0.3  # Of the changes that drawing a label anew for each connection would make.
_CHOSEN_BY_AN_ARM = {ROUND_TRIP, "transport", "tls_version"}
# What is part of the arm. One run of a probe may send its arms to different addresses, or over
# TCP and QUIC. The lab also sets its own network, so its times say nothing.
_TREATMENT = {"lab": {TIME, *_CHOSEN_BY_AN_ARM}, "probes": _CHOSEN_BY_AN_ARM}


def design_of(rows: Look, in_arm: Flags, contents: Contents, options: ReportOptions) -> Design:
    client, named = rows["client_number"], rows["client_key"] != 0
    use_both = share_in_both(client, in_arm, named) >= 0.5
    assigned_by = "clients" if rows["unassigned"].any() else "operator"
    if contents.in_lab:
        assigned_by = "lab"
    elif assigned_by == "operator" and contents.side == "client":
        runs, is_run = client.astype(np.int64), rows["is_probe"]
        if "run" in rows.factors:
            runs = numbered(runs << 16 | rows.levels("run"))[1].astype(np.int64)
            is_run = is_run | (
                named & ~rows.is_missing("run") & ("imported" not in contents.origins)
            )
        assigned_by = "probes" if share_in_both(runs, in_arm, is_run) >= 0.5 else assigned_by
    treatment = _TREATMENT.get(assigned_by, set()) | (
        {ROUND_TRIP} if options.metric == "connect" else set()
    )
    has_servers = (
        contents.side == "server" and assigned_by == "operator" and "vantage" in rows.factors
    )
    if has_servers and share_in_both(rows.levels("vantage"), in_arm) < HARDLY_ANY:
        treatment.add("vantage")
    labels = tuple(
        name
        for name, factor in rows.factors.items()
        if factor.is_label and _goes_with_the_arm(rows, name, in_arm)
    )
    named_by_user = options.matched_fields or ()
    return Design(
        assigned_by=assigned_by,  # type: ignore[arg-type]
        clients_use_both=use_both,
        clients_keep_their_arm=bool(named.any())
        and not (use_both and is_interleaved(rows, in_arm, client)),
        treatment=frozenset({*treatment, *labels}),
        labels=tuple(each for each in labels if len(rows.factors[each].keys) <= FEW_VALUES),
        passing=tuple(
            name
            for name, factor in rows.factors.items()
            if factor.is_label
            and name not in named_by_user
            and not _stays_with_its_client(rows, name)
        ),
    )


def share_in_both(levels: Integers, in_arm: Flags, known: Flags | bool = True) -> float:
    """The larger of the two arms' shares of connections whose level the other arm has too."""
    return max(shares_in_both(levels, in_arm, known))


def shares_in_both(levels: Integers, in_arm: Flags, known: Flags | bool = True) -> list[float]:
    sizes = [summed(levels, own & known) for own in (~in_arm, in_arm)]
    both = (sizes[0] > 0) & (sizes[1] > 0)
    return [
        float(each[both].sum() / own.sum())
        for each, own in zip(sizes, (~in_arm, in_arm), strict=True)
    ]


def is_interleaved(rows: Look, in_arm: Flags, groups: Integers) -> bool:
    """Whether the arm changes, within each group, half as often as drawing it each time would
    make it. It does not where a rollout moves each client over for good.
    """
    in_time = rows.in_order_of_time
    order = in_time[stable_order(groups[in_time])]
    changes = np.count_nonzero((np.diff(groups[order]) == 0) & np.diff(in_arm[order]))
    ours, total = summed(groups, in_arm), summed(groups, None)
    return bool(changes >= (ours * (total - ours) / np.maximum(total, 1)).sum())


def _stays_with_its_client(rows: Look, label: str) -> bool:
    """As an app's version does, although some clients upgrade. A count of retries does not."""
    rows = rows.take((rows["client_key"] != 0) & ~rows.failed)
    client, levels, in_time = rows["client_number"], rows.levels(label), rows.in_order_of_time
    order = in_time[stable_order(client[in_time])]
    same_client = np.diff(client[order]) == 0
    changes = np.count_nonzero(same_client & (np.diff(levels[order]) != 0))
    by_chance = 1 - ((np.bincount(levels) / max(len(levels), 1)) ** 2).sum()
    return bool(changes < _SELDOM * by_chance * same_client.sum())


def _goes_with_the_arm(rows: Look, label: str, in_arm: Flags) -> bool:
    """Such as a pool, a version or a copy of the group. Failures often lack labels."""
    both_succeed = len(np.unique(in_arm[~rows.failed])) == 2
    return both_succeed and share_in_both(rows.levels(label), in_arm, ~rows.failed) == 0
