"""The arms' colours, which the HTML report and the dashboards share."""

from collections.abc import Mapping, Sequence

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C7A00")
"""Okabe and Ito's, which people with any common colour blindness can tell apart."""

_BASELINE = "#333333"

Colours = Mapping[str, str]


def arm_colours(arms: Sequence[str], baseline: str) -> dict[str, str]:
    others = [arm for arm in arms if arm != baseline]
    return {baseline: _BASELINE} | {a: PALETTE[at % len(PALETTE)] for at, a in enumerate(others)}
