"""Which arm the others are compared with."""

import re

from pqmeter_analysis.model import groups
from pqmeter_analysis.model.errors import ReportError, listing
from pqmeter_analysis.summaries.contents import ArmFacts, Contents

_CLASSICAL_WORDS = {"ecdh", "ecdhe", "classical", "classic"}


def is_classical(arm: ArmFacts) -> bool:
    """By the groups that it offered, or else by its name, as in `x25519_ms` or `0x001d`."""
    if arm.offered_groups:
        return all(_names_classical(group) for group in arm.offered_groups)
    return _names_classical(arm.name)


def _names_classical(name: str) -> bool:
    words = [name, *re.findall(r"p-\d+|[a-z0-9]+", name.lower())]
    if any(groups.is_post_quantum(word) or word in ("pq", "pqc", "hybrid") for word in words):
        return False
    named = [name, *(word for word in words if not word.isdigit())]
    return any(groups.is_classical(word) or word in _CLASSICAL_WORDS for word in named)


def choose_baseline(contents: Contents, asked: str | None) -> tuple[int, bool]:
    """The baseline's number, and whether it is a guess."""
    names = [arm.name for arm in contents.arms]
    if asked is not None:
        if asked not in names:
            raise ReportError(f'no arm is named "{asked}"; the arms are: {listing(names)}')
        return names.index(asked), False
    candidates = [name for name in contents.named_baselines if name in names] or [
        name for number, name in enumerate(names) if contents.is_assigned(number)
    ]
    classical = [arm.name for arm in contents.arms if arm.name in candidates and is_classical(arm)]
    others = [name for name in candidates if not groups.is_post_quantum(name)]
    for choice in (candidates, classical, names):
        if len(choice) == 1:
            return names.index(choice[0]), False
    return names.index(min(classical or others or candidates or names)), True
