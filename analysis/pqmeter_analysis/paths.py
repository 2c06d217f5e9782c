"""The comparison within each path: one client, one target and one IP version.

With few clients, a pooled percentile belongs to just one of them, and hides what happens to the
rest. So each path gets its own verdict, and the worst one stands for all.
"""

from collections.abc import Sequence

from pqmeter_analysis.model.report import Path, Verdict
from pqmeter_analysis.verdict import BEST_FIRST, worst


def path_name(path: Path) -> str:
    target = f" to {path.target}" if path.target else ""
    version = f" over IPv{path.ip_version}" if path.ip_version else ""
    return f"{path.client or 'an unnamed client'}{target}{version}"


def added_time(path: Path) -> float:
    """What a path adds at the percentile nearest to the median, for ranking."""
    value = min(path.differences, key=lambda difference: abs(difference.p - 50)).value
    return float("inf") if value is None else value


def worst_path(paths: Sequence[Path]) -> Path:
    return max(paths, key=lambda path: (BEST_FIRST.index(path.verdict.decision), added_time(path)))


def combine(paths: Sequence[Path]) -> Verdict:
    path = worst_path(paths)
    if len(paths) == 1:
        return path.verdict
    return Verdict(
        decision=path.verdict.decision,
        time=worst(each.verdict.time for each in paths),
        failures=worst(each.verdict.failures for each in paths),
        reason=f"on the worst of {len(paths)} paths, {path_name(path)}, {path.verdict.reason}",
    )
