"""Comparisons that can decide nothing, or that cannot pass, whatever their figures are."""

from collections.abc import Mapping
from dataclasses import dataclass

from pqmeter_analysis.decisions.checks import Ruling, Terms, judge, undecided
from pqmeter_analysis.decisions.evidence import Compared
from pqmeter_analysis.model.note import Note, note
from pqmeter_analysis.planning.resampling import MANY_CLIENTS
from pqmeter_analysis.summaries.clients import Clients, Overlap
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.summaries import Summaries

_MOST_WITHOUT_LIKE, _MOST_WITHOUT_LIKE_TO_PASS = 0.5, 0.05
_MOSTLY = 0.75
_ALONE_BEYOND_CHANCE = 0.2


def judge_fairly(compared: Compared, terms: Terms, *, assigned: bool) -> Ruling:
    """The ruling on a comparison, withheld where matching left it unfair."""
    matching = compared.likeness.matching
    fields = matching.successes.fields if matching else ()
    without_like = 1 - compared.share
    if compared.fair is None or without_like > _MOST_WITHOUT_LIKE:
        return undecided(note("no_like", share=without_like, fields=fields))
    ruling = judge(compared.fair, terms)
    if lacked := _confounders_of_failures(compared, ruling, terms):
        return ruling.withheld(note("failures_confounded", fields=lacked))
    if ruling.decision == "over_budget":
        return ruling
    if without_like > _MOST_WITHOUT_LIKE_TO_PASS:
        return ruling.withheld(note("some_without_like", share=without_like, fields=fields))
    if compared.unmatched_failure_rate > terms.budget.failure_rate:
        return ruling.withheld(note("failures_without_like", fields=fields))
    if matching and compared.likeness.unmatched:
        return ruling.withheld(note("confounded", fields=compared.likeness.unmatched))
    # The arm may have broken resumption, and matching would excuse what that costs.
    is_suspect = ruling.decision == "within_budget" and assigned and "resumed" in fields
    if is_suspect and judge(compared.pooled, terms).decision != "within_budget":
        return ruling.withheld(note("resumption_differs"))
    return ruling


def _confounders_of_failures(compared: Compared, ruling: Ruling, terms: Terms) -> tuple[str, ...]:
    """The matched fields that failures lack, if the arms' mixes of them could turn the ruling.

    The baseline's failures may lie in any stratum. On the arm's mix, its rate could thus be its
    own times any of the `mix_ratios` (Cornfield's bound).
    """
    matching = compared.likeness.matching
    check = next((each for each in ruling.checks if each.p is None), None)
    if not (matching and check and check.baseline) or check.low is None or check.high is None:
        return ()
    (least, most), allowed = compared.mix_ratios, terms.budget.failure_rate
    could_turn = False
    if ruling.decision == "within_budget":
        could_turn = check.high + (1 - least) * check.baseline > allowed
    elif check.decision == "over_budget" and not _successes_are_too_slow(compared, ruling, terms):
        could_turn = check.low - (most - 1) * check.baseline <= allowed
    # Resumption is settled by a handshake that succeeds, so it cannot sort the failures.
    known = (*matching.outcomes.fields, "resumed")
    return tuple(name for name in matching.successes.fields if could_turn and name not in known)


def _successes_are_too_slow(compared: Compared, ruling: Ruling, terms: Terms) -> bool:
    """Failures rank as slow, so they alone may have put a percentile over the budget."""
    assert compared.histograms is not None
    ours, theirs = (each.distribution for each in compared.histograms)
    over = {each.p for each in ruling.checks if each.decision == "over_budget"}
    return any(
        ours.percentile(limit.p) - theirs.percentile(limit.p)
        > limit.allowed_ns(theirs.percentile(limit.p))
        for limit in terms.budget.time
        if limit.p in over
    )


@dataclass(frozen=True)
class Fairness:
    """Each method gives an objection to comparing an arm with the baseline, or None."""

    summaries: Summaries
    counts: Mapping[int, Counts]
    clients: Clients

    def of_the_data(self, arm: int, compared: Compared) -> Note | None:
        """These leave nothing to judge, in the segment or in any part of it."""
        plan, baseline = self.summaries.plan, self.summaries.plan.baseline
        for each in (arm, baseline):
            if self.counts[each].share(no_common_group=True) == 1:
                return note("group_not_offered", arm=self._name(each))
        for own in (compared.pooled.arm.distribution, compared.pooled.baseline.distribution):
            if own.low[0] == 0 and own.high[own.high < float("inf")].max() == 0:
                return note("zero_durations")
        fewest = min(self.clients.by_arm[arm], self.clients.by_arm[baseline])
        if compared.part.units.kind == "clients" and fewest < MANY_CLIENTS:
            return note("few_clients", clients=fewest, enough=MANY_CLIENTS)
        is_blind = compared.likeness.keeps_to_one_arm and not plan.has_round_trips
        if plan.observational and is_blind and self.summaries.options.matched_fields != ():
            return note("observational")
        return None

    def of_pooling(self, arm: int, compared: Compared) -> Note | None:
        """These are for arms that were not matched."""
        if compared.likeness.matching:
            return None
        is_off = self.summaries.options.matched_fields == ()
        overlap = self.clients.overlap.get(arm)
        # A first look at a small sample sees too few connections of a client to tell this.
        is_unseen = is_off or not self.summaries.plan.saw_all
        if (
            is_unseen
            and compared.part.units.kind == "clients"
            and self._covers_others(arm, overlap)
        ):
            return note("other_clients")
        return note("other_times") if is_off and compared.likeness.covers_other_times else None

    def of_the_groups(self, arm: int) -> Note | None:
        """An arm that ended on other groups than it offered did not measure what it names."""
        allowed = self.summaries.options.limits.fallback_rate
        for each in (arm, self.summaries.plan.baseline):
            counts, name = self.counts[each], self._name(each)
            if (share := counts.share(ending="classical") or 0) > allowed:
                return note("fallbacks", arm=name, share=share, allowed=allowed)
            if (share := counts.share(ending="post_quantum") or 0) > allowed:
                return note("server_preferred_hybrid", arm=name, share=share)
            if (share := counts.share(ending="other") or 0) > 0.5:
                return note("fallbacks", arm=name, share=share, allowed=allowed)
        return None

    def _name(self, arm: int) -> str:
        return self.summaries.contents.arms[arm].name

    def _covers_others(self, arm: int, overlap: Overlap | None) -> bool:
        """Whether one arm's clients are only a part of the other's.

        A small arm that is drawn at random for each connection misses many clients too, and is
        fair. So only the connections that lack a counterpart beyond that chance count.
        """
        sizes = self.clients.by_arm[arm], self.clients.by_arm[self.summaries.plan.baseline]
        if not overlap or min(sizes) >= (1 - _ALONE_BEYOND_CHANCE) * max(sizes):
            return False
        if (
            min(overlap.ours_alone / overlap.ours, overlap.theirs_alone / overlap.theirs)
            > 1 - _MOSTLY
        ):
            return False
        total = overlap.ours + overlap.theirs
        share = overlap.ours / total
        by_chance = sum(
            rows * (share**size + (1 - share) ** size) for size, rows in overlap.by_size.items()
        )
        return overlap.ours_alone + overlap.theirs_alone - by_chance > _ALONE_BEYOND_CHANCE * total
