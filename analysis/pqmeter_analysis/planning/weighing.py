"""Both models of one comparison, and how far its arms overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import numpy as np
from scipy.special import expit

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.terms import CLIENT, PATH, ROUND_TRIP, SETTLED_FIELDS, TIME
from pqmeter_analysis.planning.arm_model import Fit, Term, main_term
from pqmeter_analysis.planning.design import (
    MANY_CLIENTS,
    is_interleaved,
    shares_in_both,
)
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers
from pqmeter_analysis.summaries.look import Look
from pqmeter_analysis.summaries.plan import Axis, Design, Imbalance, Overlap, Window

MOST_ALONE = 0.05
"""If more of an arm's connections have no comparable ones, it cannot pass."""

_ALONE_ODDS = 50  # A connection has none where the arm's odds are so many times the usual ones,
_ALONE_CHANCE = 0.9  # and the baseline is rare too.
_MOSTLY = 0.75


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighing:
    """The arrays are of `rows`. A success is `compared` unless it lies outside the window, or
    lacks a time or a round trip in which the arms differ.
    """

    rows: Look
    in_arm: Flags
    design: Design
    times: Fit
    outcomes: Fit
    log_odds: Floats
    outcome_weight: Floats
    alone: Flags
    failed_alone: Floats
    compared: Flags
    by_round_trip: bool
    needs_round_trip: bool
    imbalance: Imbalance
    window: Window | None = None

    @classmethod
    def of(
        cls,
        rows: Look,
        in_arm: Flags,
        design: Design,
        options: ReportOptions,
        whole: "Weighing | None",
    ) -> "Self | Weighing":
        """A segment takes over the terms of the `whole`, which it may be too small to show."""
        asked, failed = options.matched_fields, rows.failed
        by_client = design.clients_keep_their_arm and rows.clients() >= MANY_CLIENTS
        labels = [name for name, each in rows.factors.items() if each.is_label]
        own = [CLIENT, PATH] if design.clients_use_both and not by_client else []
        settled = [*SETTLED_FIELDS, *labels, TIME, ROUND_TRIP, *own]
        settled = [
            name for name in settled if name in rows.factors and name not in design.treatment
        ]
        fields = settled if asked is None else [name for name in asked if name in rows.factors]
        in_failures = [name for name in fields if not rows.failures_lack(name)]

        def fitted(chosen: Flags, names: list[str], inherited: Sequence[Term]) -> Fit:
            fit = Fit.flat(rows.take(chosen), in_arm[chosen], by_client=by_client)
            if asked:
                fit = fit.with_terms([main_term(rows, name) for name in names], differing=True)
            return fit.completed(names, inherited=inherited)

        times = fitted(~failed, fields, whole.times.terms if whole else ())
        everyone, inherited = np.ones(len(rows), dtype=bool), whole.outcomes.terms if whole else ()
        outcomes = fitted(everyone, in_failures if failed.any() else [], inherited)
        log_odds, outcome_odds = times.log_odds(rows), outcomes.log_odds(rows)
        ordered = [name for name in (TIME, ROUND_TRIP) if name in times.differing]
        lacking = np.any([rows.is_missing(name) for name in ordered], axis=0)
        unadjusted = (
            () if asked is None else times.completed(settled).differing[len(times.differing) :]
        )
        ratios = np.exp(log_odds - outcome_odds)[~in_arm & ~failed]
        usual = np.average(failed[~in_arm], weights=rows.weight[~in_arm])
        found = cls(
            rows=rows,
            in_arm=in_arm,
            design=design,
            times=times,
            outcomes=outcomes,
            log_odds=log_odds,
            outcome_weight=rows.weight * np.abs(in_arm - expit(outcome_odds)),
            alone=_is_alone(log_odds, rows.weight * ~failed) | lacking,
            failed_alone=_is_alone(outcome_odds, rows.weight) * (failed - usual),
            compared=~(failed | lacking),
            by_round_trip=ROUND_TRIP in fields,
            needs_round_trip=ROUND_TRIP in ordered,
            imbalance=Imbalance(
                adjusted=times.differing,
                seen_in_failures=tuple(name for name in times.differing if name in in_failures),
                unadjusted=unadjusted,
                withholding=unadjusted if asked else (),
                one_sided=tuple(
                    n
                    for n in (TIME, PATH)
                    if asked == () and n in settled and _is_one_sided(rows, n, in_arm)
                ),
                mix_ratios=tuple(np.quantile(ratios, [0.02, 0.98]).tolist())
                if len(ratios)
                else (1, 1),
            ),
            window=Window(1, len(rows.factors[TIME].keys)) if TIME in ordered else None,
        )
        return found._while_both_ran() or found

    @property
    def weight(self) -> Floats:
        """For comparing times."""
        return np.asarray(
            self.rows.weight * np.abs(self.in_arm - expit(self.log_odds)) * self.compared
        )

    def overlap(self, places: Integers | slice = slice(None)) -> Overlap:
        weight, in_arm = self.rows.weight[places], self.in_arm[places]
        timed = weight * (self.compared | self.alone)[places] * ~self.rows.failed[places]
        if not ((timed * in_arm).any() and (timed * ~in_arm).any()):
            return Overlap()
        chance, share = expit(self.log_odds[places]), np.average(in_arm, weights=timed)
        return Overlap(
            alone=float(np.average(self.alone[places], weights=timed * in_arm)),
            failed_alone=float(np.average(self.failed_alone[places], weights=weight * in_arm)),
            shared=float(np.average(chance * (1 - chance), weights=timed) / (share * (1 - share))),
        )

    def _while_both_ran(self) -> "Weighing | None":
        """After a ramp to 100%, only the time when the arms ran side by side can be judged."""
        chance, levels = expit(self.log_odds), self.rows.levels(TIME)
        mixed = self.compared & (chance > 0.01) & ~self.alone
        if not (self.window and mixed.any()) or self.overlap().alone <= MOST_ALONE:
            return None
        first, last = int(levels[mixed].min()), int(levels[mixed].max())
        inside = (levels >= first) & (levels <= last)
        rows, in_arm = self.rows.take(inside), self.in_arm[inside]
        if not 0 < in_arm.sum() < len(rows) or not is_interleaved(
            rows, in_arm, rows.levels(TIME) // 8
        ):
            return None
        since, until = (
            datetime.fromtimestamp(f(rows["time_us"]) / 1e6, UTC) for f in (np.min, np.max)
        )
        share = float(np.average(inside, weights=self.rows.weight * self.in_arm))
        narrowed = replace(
            self,
            alone=self.alone & (inside | (levels == 0)),
            compared=self.compared & inside,
            window=Window(first, last, share, (since, until)),
        )
        return narrowed if narrowed.overlap().alone <= MOST_ALONE else None


def _is_alone(log_odds: Floats, weight: Floats) -> Flags:
    """The usual chance is the overall one, or that where the arms meet if that is lower."""
    chance = expit(log_odds)
    if not weight.any():
        return np.zeros(len(chance), dtype=bool)
    usual = min(np.average(chance, weights=w) for w in (weight, weight * chance * (1 - chance)))
    return np.asarray(
        (log_odds > np.log(_ALONE_ODDS * usual / (1 - usual))) & (chance > _ALONE_CHANCE)
    )


def _is_one_sided(rows: Look, name: str, in_arm: Flags) -> bool:
    """Whether one arm has the other's times or paths, and many more of its own."""
    width = -(-len(rows.factors[name].keys) // 16) if name == TIME else 1
    shares = shares_in_both(Term((Axis(name, width),)).keys(rows), in_arm)
    return min(shares) < _MOSTLY <= max(shares)
