"""What an arm may cost."""

import re
from dataclasses import dataclass
from typing import Self

from pqmeter_analysis.model import quantities
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.units import nanoseconds

DEFAULT_BUDGET = "p50=10%:5ms,p95=10%:5ms,failures=0.5pp"

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_DEFAULT_SHARE = 0.01
_RATE_UNITS = {"failures": "pp", "fallbacks": "%", "hotspots": "%"}


@dataclass(frozen=True)
class TimeLimit:
    """At percentile `p`, an arm may add the larger of a share of the baseline and a time."""

    p: float
    share: float = 0.0
    milliseconds: float = 0.0

    def allowed_ns(self, baseline_ns: float) -> float:
        return max(self.share * baseline_ns, nanoseconds(self.milliseconds))


@dataclass(frozen=True)
class Budget:
    time: tuple[TimeLimit, ...]
    failure_rate: float
    fallback_rate: float = _DEFAULT_SHARE
    hotspot_share: float = _DEFAULT_SHARE

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a budget. A term that it leaves out keeps its default, and `none` drops one.

        >>> str(Budget.parse("p99=20ms,p95=none,hotspots=5%"))
        'p50=10%:5ms,p95=none,p99=20ms,failures=0.5pp,hotspots=5%'
        """
        time, rates = _read(text)
        default_time, default_rates = _read(DEFAULT_BUDGET)
        rates = default_rates | rates
        limits = tuple(limit for _, limit in sorted((default_time | time).items()) if limit)
        if not limits:
            raise ReportError("the budget has no term on time left; keep one, such as p50=10%:5ms")
        return cls(limits, *(rates.get(name, _DEFAULT_SHARE) for name in _RATE_UNITS))

    def __str__(self) -> str:
        terms = dict.fromkeys(_read(DEFAULT_BUDGET)[0], "none")
        for limit in self.time:
            amounts = [f"{_plain(limit.share * 100)}%"] if limit.share else []
            if limit.milliseconds or not amounts:
                amounts.append(f"{_plain(limit.milliseconds)}ms")
            terms[limit.p] = ":".join(amounts)
        parts = [f"p{_plain(p)}={terms[p]}" for p in sorted(terms)]
        parts.append(f"failures={_plain(self.failure_rate * 100)}pp")
        for name, share in (("fallbacks", self.fallback_rate), ("hotspots", self.hotspot_share)):
            if share != _DEFAULT_SHARE:
                parts.append(f"{name}={_plain(share * 100)}%")
        return ",".join(parts)


def _plain(value: float) -> str:
    return f"{value:.9f}".rstrip("0").rstrip(".")


def _read(text: str) -> tuple[dict[float, TimeLimit | None], dict[str, float]]:
    limits: dict[float, TimeLimit | None] = {}
    rates: dict[str, float] = {}
    for part in text.replace(" ", "").split(","):
        rate = re.fullmatch(rf"([a-z]+)={_NUMBER}(pp|%)", part)
        if rate and _RATE_UNITS.get(rate[1]) == rate[3] and rate[1] not in rates:
            rates[rate[1]] = float(rate[2]) / 100
        elif (dropped := re.fullmatch(rf"p{_NUMBER}=none", part)) and float(
            dropped[1]
        ) not in limits:
            limits[float(dropped[1])] = None
        elif (limit := _time_limit(part)) and limit.p not in limits:
            limits[limit.p] = limit
        else:
            raise ReportError(
                f'cannot read "{part}" in the budget, or it is there twice; '
                f"write a budget like {DEFAULT_BUDGET},fallbacks=1%,hotspots=1%"
            )
    return limits, rates


def _time_limit(part: str) -> TimeLimit | None:
    match = re.fullmatch(rf"p{_NUMBER}=(.+)", part)
    if not match or not 0 < float(match[1]) < 100:
        return None
    amounts: dict[str, float] = {}
    for text in match[2].split(":"):
        name = "share" if text.endswith("%") else "milliseconds"
        try:
            value = quantities.share(text) if name == "share" else quantities.milliseconds(text)
        except ValueError:
            return None
        if name in amounts:
            return None
        amounts[name] = value
    return TimeLimit(float(match[1]), **amounts)
