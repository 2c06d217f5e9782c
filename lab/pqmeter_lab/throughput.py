"""A server's rate and processor time under load, from the records of its bursts."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from scipy.special import stdtrit

from pqmeter_analysis.model.quantities import seconds
from pqmeter_lab.lab_records import Record


@dataclass(frozen=True, kw_only=True)
class Throughput:
    """`rates` has each burst's successes a second. `server_busy` is a share of one core.

    `processor_s` has each burst's time for one success, and is empty where that is unknown.
    """

    arm: str
    labels: dict[str, str]
    rates: tuple[float, ...]
    connections: int
    failures: Counter[str]
    server_busy: float | None
    processor_s: tuple[float, ...]

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    def processor(self, factor: float) -> tuple[float | None, float | None, float | None]:
        """The mean time and its 95% interval, by Student's t over the bursts, times a factor."""
        times = [factor * each for each in self.processor_s]
        if len(times) < 2:
            return (times[0] if times else None), None, None
        mean, error = statistics.fmean(times), statistics.stdev(times) / math.sqrt(len(times))
        margin = float(stdtrit(len(times) - 1, 0.975)) * error
        return mean, max(mean - margin, 0), mean + margin


def throughputs(records: Iterable[Record]) -> dict[tuple[str, str], Throughput]:
    """By vantage and arm. Records that are not of a load test are passed over."""
    loads: defaultdict[tuple[str, str], defaultdict[str, list[Record]]]
    loads = defaultdict(lambda: defaultdict(list))
    for record in records:
        if "burst" in record["labels"] and record["side"] == "client":
            loads[record["vantage"], record["arm"]][record["labels"]["burst"]].append(record)
    return {key: _throughput(list(bursts.values())) for key, bursts in loads.items()}


def _throughput(bursts: Sequence[Sequence[Record]]) -> Throughput:
    spans = [_span_s(burst) for burst in bursts]
    successes = [sum(record["outcome"] == "ok" for record in burst) for burst in bursts]
    outcomes = Counter(record["outcome"] for burst in bursts for record in burst)
    labels = [burst[0]["labels"] for burst in bursts]
    cpu_s = [float(each["server_cpu_s"]) for each in labels if "server_cpu_s" in each]
    return Throughput(
        arm=bursts[0][0]["arm"],
        labels=bursts[0][0]["labels"],
        rates=tuple(count / span for count, span in zip(successes, spans, strict=True)),
        connections=outcomes.total(),
        failures=Counter({name: count for name, count in outcomes.items() if name != "ok"}),
        server_busy=sum(cpu_s) / sum(spans) if cpu_s else None,
        processor_s=tuple(used / ok for used, ok in zip(cpu_s, successes, strict=False) if ok),
    )


def _span_s(burst: Sequence[Record]) -> float:
    """From the first start to the last end. Other failures than timeouts end at once."""
    first, last = math.inf, -math.inf
    for record in burst:
        start = datetime.fromisoformat(record["ts"]).timestamp()
        took_us = record["ttlb_us"] or (record["connect_us"] or 0) + (record["handshake_us"] or 0)
        timed_out = record["outcome"] == "timeout"
        took_s = seconds(record["labels"]["timeout"]) if timed_out else took_us / 1e6
        first, last = min(first, start), max(last, start + took_s)
    return max(last - first, 1e-6)
