"""The reason of each verdict, by its code."""

import math
from collections.abc import Sequence

from pqmeter_analysis.decisions.checks import Ruling
from pqmeter_analysis.model.report import Check, Needs, Verdict
from pqmeter_analysis.model.units import rounded_up
from pqmeter_analysis.wording.figures import decimals_for, number, percent
from pqmeter_analysis.wording.templates import filled

_ANYWAY = "--match none compares them as they are"

REASONS = {
    "within_budget": "{figures}",
    "within_budget_on_time": "{figures}",
    "every_path_within_budget": "each of the {paths:count path} is within the budget",
    "too_slow": "{figures}",
    "fails_more": "{figures}",
    "path_over_budget": "{over:,} of {paths:count path} over budget; on the worst, {path}, "
    "{within}",
    "hotspots": "{share:percent} of the connections lie in {count:count hotspot}; in the worst, "
    "{within}",
    "interval_crosses_budget": "{figures}{advice}",
    "too_few": "{figures}{advice}",
    "baseline_fails": "{figures}",
    "coarse_clock": "{figures}; the clock's step of {step:ms} is too coarse to tell, so measure "
    "with a finer one, such as pqmeter-tap's",
    "path_undecided": "on the path {path}, which holds {share:percent} of the connections, "
    "{within}",
    "no_like": "the arms differ in {fields:fields}, and {share:percent} of its connections "
    "have no comparable ones in the baseline; run both arms side by side, on the same clients "
    f"and at the same times ({_ANYWAY})",
    "some_without_like": "the arms differ in {fields:fields}, and {share:percent} of its "
    "connections have no comparable ones in the baseline; run the baseline there "
    f"too, or leave them out with --where ({_ANYWAY})",
    "failures_without_like": "it fails often where the baseline was not run, by "
    f"{{fields:fields}}; run the baseline there too ({_ANYWAY})",
    "failures_confounded": "the arms differ in {fields:fields}, which failed connections do not "
    "record, and that alone could make or hide a difference in failures; assign the arms at "
    f"random, or record it for failures too ({_ANYWAY})",
    "confounded": "the arms still differ in {fields:fields}; add {fields:flag} to --match, or "
    f"leave --match out ({_ANYWAY})",
    "resumption_differs": "the arms resume at different rates, and it is within the budget only "
    f"once that is matched; check whether this arm broke resumption ({_ANYWAY})",
    "label_differs": "it is within the budget only once {fields:fields} is corrected for, which "
    "the arm itself may have changed; if that was settled before the handshake, name it in "
    "--match, and else use --match none",
    "observational": "nobody assigned the arms, each client used one, and there is no round trip "
    f"to match the clients on; record rtt_us, or assign the arms at random ({_ANYWAY})",
    "few_clients": "an arm has only {clients:count client}, too few to tell the arm from its "
    "clients; {enough} in each arm would do, or let each client use both",
    "other_clients": "only some of one arm's clients used the other, so the figures compare "
    "different clients; use --match path, or read the per-client figures",
    "other_times": "one arm was also measured at times when the other was not, so the figures "
    "compare different times; use --by run, --since or --until",
    "other_paths": "most of its connections are on paths that did not use the baseline; let each "
    "client use both",
    "group_not_offered": "the target does not offer this group: it refused every connection of "
    "{arm}",
    "fallbacks": "{share:percent} of the connections of {arm} fell back to another group, where "
    "{allowed:percent} may: for those, the target does not offer this group",
    "server_preferred_hybrid": "the server preferred the hybrid: it moved {share:percent} of the "
    "connections of {arm} up to a post-quantum group that they also offered; offer only "
    "classical groups in that arm",
    "unknown_arm": "{share:percent} of all connections failed before they showed their arm, which "
    "would break the budget for failures if they are {arm}'s; a large ClientHello is a common "
    "cause, so measure from the clients' side too",
    "zero_durations": "every duration of an arm is zero, so the wrong column was probably imported",
    "set_aside": "all of its connections were set aside",
    "not_sampled": "the sample holds none of an arm's connections; raise --at-most",
}


def verdict(ruling: Ruling, needs: Needs | None = None) -> Verdict:
    return Verdict(
        decision=ruling.decision,
        time=ruling.time,
        failures=ruling.failures,
        code=ruling.why.code,
        reason=reason(ruling),
        checks=ruling.checks,
        needs=needs,
    )


def reason(ruling: Ruling) -> str:
    deciding = [each for each in ruling.checks if each.decision == ruling.decision]
    text = filled(
        REASONS[ruling.why.code],
        {
            **ruling.why.values,
            "figures": "; ".join(map(_figure, deciding)),
            "advice": _advice(ruling),
            "within": reason(ruling.within) if ruling.within else "",
        },
    )
    if "{figures}" in REASONS[ruling.why.code] and not _has_failures(ruling.checks):
        return f"{text}; this rests on time alone, since failures were not fully observed"
    return text


def _advice(ruling: Ruling) -> str:
    """How many connections would decide it, as a clause that follows others."""
    if ruling.why.values.get("at_gap"):
        return (
            "; that percentile lies in a gap between quick and slow connections, so to decide it, "
            "judge them apart, as with --by target or --by vantage"
        )
    if math.isinf(ruling.growth):
        return "; more connections would not decide it, so choose a budget further from that figure"
    return f"; about {rounded_up(ruling.growth * ruling.rows):,} connections an arm would decide it"


def _has_failures(checks: Sequence[Check]) -> bool:
    return any(each.p is None for each in checks)


def _figure(check: Check) -> str:
    across = ", and the interval reaches across that" if check.decision == "undecided" else ""
    if check.p is None:
        theirs, more = check.baseline or 0, check.value or 0
        points = [None if each is None else 100 * each for each in (check.low, check.high)]
        decimals = _decimals(100 * more, points[0], points[1], 100 * (check.allowed or 0))
        return (
            f"{percent(max(theirs + more, 0))} fail against the baseline's {percent(theirs)} "
            f"({number(points[0], decimals)} to {number(points[1], decimals)} percentage points "
            f"more), where {100 * (check.allowed or 0):g} more are allowed{across}"
        )
    if check.allowed is None:
        return f"the baseline fails too often to have a p{check.p:g}"
    if check.value is None:
        return f"it fails too often to have a p{check.p:g}"
    if check.low is None and check.high is None:
        return f"too few connections for p{check.p:g}"
    decimals = _decimals(check.value, check.low, check.high, check.allowed)
    value, low, high, allowed = (
        number(each, decimals) for each in (check.value, check.low, check.high, check.allowed)
    )
    return (
        f"at p{check.p:g} it adds {value} ms ({low} to {high}), "
        f"where {allowed} ms more is allowed{across}"
    )


def _decimals(value: float, low: float | None, high: float | None, allowed: float) -> int:
    """Enough to show on which side of the allowance each limit lies."""
    decimals = min(decimals_for(value, low, high), decimals_for(max(abs(value), allowed)) + 1)
    limits = [each for each in (low, high) if each is not None and each != allowed]
    while decimals < 6 and any(
        round(each, decimals) == round(allowed, decimals) for each in limits
    ):
        decimals += 1
    return decimals
