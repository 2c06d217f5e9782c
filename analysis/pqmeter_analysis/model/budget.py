"""What an arm may cost."""

import re
from dataclasses import dataclass
from typing import Self

from pqmeter_analysis.model.errors import ReportError

DEFAULT_BUDGET = "p50=10%:5ms,p95=10%:5ms,failures=0.5pp"

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_MILLISECONDS = {"us": 0.001, "ms": 1.0, "s": 1000.0}


@dataclass(frozen=True)
class TimeLimit:
    """At percentile `p`, an arm may add the larger of a share of the baseline and a time."""

    p: float
    share: float = 0.0
    milliseconds: float = 0.0


@dataclass(frozen=True)
class Budget:
    time: tuple[TimeLimit, ...]
    failure_rate: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a budget. If it leaves out time or failures, that part keeps its default.

        >>> Budget.parse("p99=20ms")
        Budget(time=(TimeLimit(p=99.0, share=0.0, milliseconds=20.0),), failure_rate=0.005)
        """
        time, failure_rate = _read(text)
        default_time, default_rate = _read(DEFAULT_BUDGET)
        return cls(time or default_time, (failure_rate or default_rate)[0])

    def __str__(self) -> str:
        parts = []
        for limit in self.time:
            amounts = [f"{_plain(limit.share * 100)}%"] if limit.share else []
            if limit.milliseconds or not amounts:
                amounts.append(f"{_plain(limit.milliseconds)}ms")
            parts.append(f"p{_plain(limit.p)}={':'.join(amounts)}")
        return ",".join([*parts, f"failures={_plain(self.failure_rate * 100)}pp"])


def _plain(value: float) -> str:
    return f"{value:.9f}".rstrip("0").rstrip(".")


def _read(text: str) -> tuple[tuple[TimeLimit, ...], list[float]]:
    limits: dict[float, TimeLimit] = {}
    failure_rates: list[float] = []
    for part in text.replace(" ", "").split(","):
        if (failures := re.fullmatch(rf"failures={_NUMBER}pp", part)) and not failure_rates:
            failure_rates.append(float(failures[1]) / 100)
        elif (limit := _time_limit(part)) and limit.p not in limits:
            limits[limit.p] = limit
        else:
            raise ReportError(
                f'cannot read "{part}" in the budget, or it is there twice; '
                f"write a budget like {DEFAULT_BUDGET}"
            )
    return tuple(limits[p] for p in sorted(limits)), failure_rates


def _time_limit(part: str) -> TimeLimit | None:
    match = re.fullmatch(rf"p{_NUMBER}=(.+)", part)
    if not match or not 0 < float(match[1]) < 100:
        return None
    amounts: dict[str, float] = {}
    for text in match[2].split(":"):
        amount = re.fullmatch(rf"{_NUMBER}(%|us|ms|s)", text)
        if not amount:
            return None
        name = "share" if amount[2] == "%" else "milliseconds"
        if name in amounts:
            return None
        value = float(amount[1])
        amounts[name] = value / 100 if name == "share" else value * _MILLISECONDS[amount[2]]
    return TimeLimit(float(match[1]), **amounts)
