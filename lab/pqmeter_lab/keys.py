"""The keys of a scenario. One table gives the checks, the flags and their help."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pqmeter_analysis.model.quantities import (
    bits_per_second,
    number,
    seconds,
    seconds_with_unit,
    share,
    size_bytes,
    whole_number,
)
from pqmeter_probes.programs import ProgramUsageError

RANGE = ".."


class ScenarioError(ProgramUsageError):
    """A scenario, or the flags that stand for one, cannot be run as written."""


@dataclass(frozen=True)
class Key:
    parse: Callable[[str], Any]
    metavar: str
    help: str
    limits: tuple[str, str] | None = None
    sweeps: bool = True
    ranges: bool = False  # whether each client may draw its own value from LOW..HIGH

    def read(self, text: str) -> Any:
        """The value, or a ValueError whose words complete "KEY is TEXT, but ..."."""
        value = self.parse(text)
        if self.limits and not self.parse(self.limits[0]) <= value <= self.parse(self.limits[1]):
            raise ValueError("must be from {} to {}".format(*self.limits))
        return value


def choice(*words: str, help: str, sweeps: bool = True) -> Key:
    def parse(text: str) -> str:
        if text not in words:
            raise ValueError(f"must be one of: {', '.join(words)}")
        return text

    return Key(parse, "|".join(words), help, sweeps=sweeps)


def truth(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError("must be true or false")
    return text == "true"


def _number(least: int, most: int, help: str, *, sweeps: bool = True) -> Key:
    return Key(whole_number, "N", help, (str(least), str(most)), sweeps=sweeps)


_TIME, _RATE, _SHARE = ("0ms", "60s"), ("1kbit", "100gbit"), ("0%", "100%")

LINK_KEYS = {
    "rtt": Key(seconds_with_unit, "TIME", "The round trip, such as 200ms.", _TIME, ranges=True),
    "jitter": Key(
        seconds_with_unit, "TIME", "The standard deviation of the round trip.", _TIME, ranges=True
    ),
    "distribution": choice("normal", "pareto-normal", help="The shape of the jitter."),
    "reorder": Key(truth, "true|false", "Whether jitter may change the order of packets."),
    "rate": Key(bits_per_second, "RATE", "The rate limit, such as 1mbit.", _RATE, ranges=True),
    "uplink": Key(bits_per_second, "RATE", "Another rate toward the server.", _RATE, ranges=True),
    "queue": _number(1, 100_000, "Packets that may wait for the rate limit. [default: 1000]"),
    "loss": Key(share, "PERCENT", "Packets lost in each direction.", _SHARE, ranges=True),
    "mtu": _number(576, 9000, "The largest IP packet. [default: 1500]"),
    "initcwnd": _number(1, 1000, "TCP's first congestion window. [default: 10]"),
    "congestion": Key(str, "NAME", "TCP's congestion control. [default: cubic]"),
}

POPULATION_KEYS = {
    "count": _number(1, 10**7, "Connections for each arm and client. [default: 200]", sweeps=False),
    "clients": _number(1, 10_000, "Clients, each with a link of its own.", sweeps=False),
}

TRAFFIC_KEYS = {
    "chain": Key(str, "NAME", "The server's: a chain of the scenario, or SIGNATURE[:SIZE]."),
    "client_chain": Key(str, "NAME", "The client's, for mutual TLS."),
    "transport": choice("tcp", "quic", help="For the arms that name none. [default: tcp]"),
    "body": Key(size_bytes, "SIZE", "The size of each reply, such as 200KiB.", ("0", "1024MiB")),
    "path": Key(str, "PATH", "What to request from a --target.", sweeps=False),
    "requests": _number(0, 10**6, "Requests on each connection. [default: 1 with a body]"),
    "request_size": Key(size_bytes, "SIZE", "Pad each request to this size.", ("128", "8000")),
    "resumption": Key(share, "PERCENT", "Connections that try to resume a session.", _SHARE),
    "ipv6": Key(share, "PERCENT", "Clients that use IPv6.", _SHARE),
    "assign": choice("connection", "client", help="What an arm is drawn for."),
    "timeout": Key(seconds, "TIME", "The deadline for a connection.", ("1ms", "3600s")),
    "max_chain": Key(size_bytes, "SIZE", "The largest chain to accept.", ("1", "16MiB")),
    "concurrency": _number(1, 4096, "A load test, with this many connections at once."),
    "bursts": _number(1, 100, "Turns that each arm takes under load. [default: 3]", sweeps=False),
    "hello": choice(
        "browser", "bare", help="The size of the hellos. [default: browser]", sweeps=False
    ),
    "side": choice("client", "server", help="Who times the handshake.", sweeps=False),
}


def _weight(text: str) -> float:
    weight = share(text) if "%" in text else number(text)
    if not weight:
        raise ValueError("must be above 0")
    return weight


WEIGHT = Key(_weight, "N", "This link's share of the connections.", sweeps=False)

SEED = _number(0, 2**48 - 1, "Repeats the losses, delays, clients and order of arms.", sweeps=False)

CHAIN_KEYS = {
    "from": Key(str, "FILE", "A real chain, of which this is a twin.", sweeps=False),
    "leaf": Key(str, "SIGNATURE", "The server's key."),
    "root": Key(str, "SIGNATURE", "The root's key."),
    "size": Key(size_bytes, "SIZE", "Pad the certificates that are sent.", ("1", "8MiB")),
    "omit_intermediates": Key(truth, "true|false", "The client has them already."),
}

FLAG_KEYS = {**LINK_KEYS, **POPULATION_KEYS, **TRAFFIC_KEYS, "seed": SEED}
