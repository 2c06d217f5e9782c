"""Which arm the others are compared with."""

import re

from pqmeter_analysis.model.errors import ReportError, listing
from pqmeter_analysis.source import UNKNOWN_ARM, ArmFacts, Survey

_CLASSICAL = re.compile(
    r"x25519|x448|p-?(256|384|521)|secp\d+r1|prime256v1|ffdhe\d+|ecdhe?|classical", re.IGNORECASE
)


def is_classical(arm: ArmFacts) -> bool:
    return all(_CLASSICAL.fullmatch(group) for group in arm.offered_groups or (arm.name,))


def is_assigned(survey: Survey, arm: int) -> bool:
    """False for the arm that only collects a server's early failures."""
    return survey.side != "server" or survey.arms[arm].name != UNKNOWN_ARM


def choose_baseline(survey: Survey, asked: str | None) -> tuple[int, list[str]]:
    """The baseline's number, and a warning if it was a guess."""
    names = [arm.name for arm in survey.arms]
    if asked is not None:
        if asked not in names:
            raise ReportError(f'no arm is named "{asked}"; the arms are: {listing(names)}')
        return names.index(asked), []
    candidates = [name for name in survey.named_baselines if name in names] or [
        name for number, name in enumerate(names) if is_assigned(survey, number)
    ]
    classical = [arm.name for arm in survey.arms if arm.name in candidates and is_classical(arm)]
    for choice in (candidates, classical, names):
        if len(choice) == 1:
            return names.index(choice[0]), []
    first = min(candidates or names)
    return names.index(first), [
        f"The records do not settle the baseline, so it is {first}, the first by name. "
        "Choose one with --baseline."
    ]
