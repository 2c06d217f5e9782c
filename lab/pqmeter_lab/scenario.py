"""From a scenario's tables to its parts, their conditions and each condition's clients."""

import itertools
import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pqmeter_lab.arms import Arm, option_of, parse_arm
from pqmeter_lab.certificates import Chain
from pqmeter_lab.chain_names import DEFAULT_CHAIN, SAME, chain_named
from pqmeter_lab.keys import (
    CHAIN_KEYS,
    FLAG_KEYS,
    LINK_KEYS,
    RANGE,
    TRAFFIC_KEYS,
    WEIGHT,
    ScenarioError,
)
from pqmeter_lab.link import Link
from pqmeter_lab.modelled_links import ModelledLinks
from pqmeter_lab.scenario_file import Settings, parse_scenario, read_scenario
from pqmeter_probes.probe import DEFAULT_ARMS

DEFAULT_COUNT = 200
_QUICK_COUNT = 20
_MOST_CLIENTS = 100_000
_TWIN_ARMS = (
    f"today=X25519MLKEM768,chain={SAME}",
    *(f"{name}=X25519MLKEM768,chain={name}" for name in ("ML-DSA-44", "ML-DSA-65")),
)
_DRAWN_UNITS = {"TIME": (1e3, "ms"), "RATE": (1e-6, "mbit"), "PERCENT": (100, "%")}


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """What a client does. Sizes are in bytes and times in seconds."""

    body: int | None = None
    path: str | None = None
    requests: int = 0
    request_size: int | None = None
    resumption: float = 0
    timeout: float | None = None
    max_chain: int | None = None
    concurrency: int | None = None
    bursts: int = 3
    side: str = "client"


@dataclass(frozen=True, kw_only=True)
class Client:
    """One vantage point under one condition. It makes `count` connections for each of its arms."""

    name: str
    labels: Mapping[str, str]
    link: Link
    traffic: Traffic
    arms: tuple[Arm, ...]
    baseline: str
    count: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class Part:
    """One comparison, with a report of its own. `swept` names the labels that vary in it."""

    name: str | None
    description: str
    swept: tuple[str, ...]
    clients: tuple[Client, ...]
    report: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Scenario:
    experiment: str
    parts: tuple[Part, ...]

    @property
    def clients(self) -> list[Client]:
        return [client for part in self.parts for client in part.clients]


def load_scenario(
    source: str | None,
    *,
    flags: Settings | None = None,
    quick: bool = False,
    parts: Sequence[str] = (),
    experiment: str | None = None,
    like: ModelledLinks | None = None,
    chain_from: str | None = None,
    has_target: bool = False,
) -> Scenario:
    """A file or a built-in scenario, with `flags` laid over it, or the flags alone.

    The links of `like` replace the scenario's. What it only assumes gives way to the scenario.
    """
    top, flags = read_scenario(source) if source else {}, flags or {}
    if chain_from and has_target:
        raise ScenarioError("--chain-from is for the lab's own server; leave out it or --target")
    top |= {"chain_from": chain_from, "has_target": has_target}
    links = None
    if like:
        if "rtt" in flags.get("link", ()):
            raise ScenarioError("--like takes the round trips from the experiment; leave out --rtt")
        drawn = parse_scenario(like.toml(), source=f"--like {like.experiment}")
        links = drawn.pop("links")
        top = _merged(drawn, top)
    tables: dict[str | None, Settings] = top.get("parts") or {None: {}}
    for name in parts:
        if name not in tables:
            known = ", ".join(filter(None, tables)) or "none"
            raise ScenarioError(f'there is no part "{name}"; the parts are: {known}')
    if experiment is None:
        stem = re.sub(r"[^A-Za-z0-9._-]+", "-", Path(source or "lab").stem).strip("-.")[:64]
        experiment = _one(top, "experiment", stem or "lab")
    if not re.fullmatch(r"(?!\.\.?$)[A-Za-z0-9._-]{1,64}", experiment):
        raise ScenarioError(
            f'the experiment "{experiment}" must be 1 to 64 letters, digits, dots, dashes or '
            "underscores"
        )
    if like and experiment == like.experiment:
        raise ScenarioError(
            "emulated records must not join those that they imitate; name another --experiment"
        )
    chosen = (name for name in tables if not parts or name in parts)
    return Scenario(
        experiment=experiment,
        parts=tuple(
            _part(name, _layered(top, tables[name], flags, quick, links)) for name in chosen
        ),
    )


def _one(table: Settings, name: str, default: str) -> str:
    return str(table.get(name, (default,))[0])


def _merged(*tables: Settings) -> Settings:
    merged: Settings = {}
    for table in tables:
        for name, value in table.items():
            merged[name] = _merged(merged.get(name, {}), value) if type(value) is dict else value
    return merged


def _overlaid(under: Settings, over: Settings) -> Settings:
    """What a later layer sets for all links also replaces what an earlier one set for each."""
    replaced = {*over, *over.get("link", ())}
    links = {
        name: {key: value for key, value in link.items() if key not in replaced}
        for name, link in under.get("links", {}).items()
    }
    return _merged(under | {"links": links}, over)


def _layered(
    top: Settings, part: Settings, flags: Settings, quick: bool, links: Settings | None
) -> Settings:
    table = _overlaid(top, part)
    if quick:
        count = min(int(_one(table, "count", str(DEFAULT_COUNT))), _QUICK_COUNT)
        table = _overlaid(table, table.get("quick", {"count": (str(count),)}))
    return _overlaid(table | ({"links": links} if links else {}), flags)


def _part(name: str | None, table: Settings) -> Part:
    clients: list[Client] = []
    swept: dict[str, None] = {}
    for kind, own in (_weighed(table) or {None: {}}).items():
        axes = _axes(table, own)
        varying = [label for label, texts in axes.items() if len(texts) > 1]
        swept |= dict.fromkeys(["link"] * (len(table.get("links", ())) > 1) + varying)
        many = math.prod(map(len, axes.values())) * int(_one(table | own, "clients", "1"))
        if len(clients) + many > _MOST_CLIENTS:
            raise ScenarioError(
                f"the sweep has {many:,} conditions and clients; sweep fewer values"
            )
        for texts in itertools.product(*axes.values()):
            labels = {"part": name, "link": kind, **dict(zip(axes, texts, strict=True))}
            given = {label: text for label, text in labels.items() if text is not None}
            clients += _clients(table | own, given, varying)
    report = {key: ",".join(texts) for key, texts in table.get("report", {}).items()}
    if "metric" not in report and all(_has_last_byte(client.traffic) for client in clients):
        report["metric"] = "ttlb" if clients[0].traffic.side == "client" else "handshake"
    return Part(
        name=name,
        description=_one(table, "description", ""),
        swept=tuple(swept),
        clients=tuple(clients),
        report=report,
    )


def _weighed(table: Settings) -> dict[str | None, Settings]:
    """The kinds of link. Weights keep the number of connections, and share it out among them."""
    links: dict[str | None, Settings] = table.get("links", {})
    if not any("weight" in own for own in links.values()):
        return links
    for kind, own in links.items():
        if "weight" not in own:
            raise ScenarioError(f"links.{kind} has no weight; give every link one, or none")
        if "count" in own:
            raise ScenarioError(f"links.{kind} has both a weight and a count; keep one")
    weights = {kind: WEIGHT.read(own["weight"][0]) for kind, own in links.items()}
    clients = {kind: int(_one(table | own, "clients", "1")) for kind, own in links.items()}
    total = int(_one(table, "count", str(DEFAULT_COUNT))) * sum(clients.values())
    each = total / sum(weights.values())
    return {
        kind: own | {"count": (str(max(round(each * weights[kind] / clients[kind]), 1)),)}
        for kind, own in links.items()
    }


def _has_last_byte(traffic: Traffic) -> bool:
    return traffic.body is not None or traffic.requests > 0


def _axes(table: Settings, own: Settings) -> dict[str, tuple[str, ...]]:
    """The values of every setting that becomes a label."""
    link = table.get("link", {}) | own
    axes = {name: link[name] for name in LINK_KEYS if name in link}
    axes |= {
        name: table[name] for name, key in TRAFFIC_KEYS.items() if key.sweeps and name in table
    }
    named = (
        option_of(arm, key) for arm in table.get("arms", ()) for key in ("chain", "client-chain")
    )
    used = {*table.get("chain", ()), *table.get("client_chain", ()), *named}
    for name, chain in table.get("chains", {}).items():
        sweeps = (key for key in CHAIN_KEYS if name in used and len(chain.get(key, ())) > 1)
        axes |= {f"{name}_{key}": chain[key] for key in sweeps}
    return axes


def _arms(table: Settings, labels: Mapping[str, str]) -> tuple[Arm, ...]:
    original, has_target = table["chain_from"], table["has_target"]
    texts = table.get("arms", _TWIN_ARMS if original and "chain" not in labels else DEFAULT_ARMS)
    # Our server asks all of its clients for a certificate, or none.
    is_mutual = not has_target and any(option_of(text, "client-chain") for text in texts)

    def find_chain(name: str | None, *, is_client: bool) -> Chain | None:
        if is_client:
            name = name or labels.get("client_chain", DEFAULT_CHAIN if is_mutual else None)
        elif not has_target:
            name = name or labels.get("chain", SAME if original else DEFAULT_CHAIN)
        if name is None:
            return None
        chain = chain_named(name, table.get("chains", {}), labels, None if is_client else original)
        return replace(chain, is_client=is_client)

    defaults = {"transport": labels.get("transport"), "hello": _one(table, "hello", "")}
    arms = tuple(
        parse_arm(text, find_chain=find_chain, defaults=defaults, has_target=has_target)
        for text in texts
    )
    names = [arm.name for arm in arms]
    if not names:
        raise ScenarioError('arms is empty; write arms = ["X25519", "X25519MLKEM768"]')
    for name in names:
        if names.count(name) > 1:
            raise ScenarioError(f'two arms are named "{name}"; tell them apart with NAME=GROUP')
    return arms


def _clients(
    table: Settings, labels: Mapping[str, str], varying: Sequence[str]
) -> Iterator[Client]:
    texts = {name: table[name][0] for name in ("bursts", "side", "path") if name in table} | dict(
        labels
    )
    values = {name: key.read(texts[name]) for name, key in TRAFFIC_KEYS.items() if name in texts}
    for of_an_arm in ("chain", "client_chain", "transport"):
        values.pop(of_an_arm, None)
    by_client, ipv6_share = values.pop("assign", None) == "client", values.pop("ipv6", 0)
    values.setdefault("requests", int(any(map(values.get, ("body", "path", "request_size")))))
    traffic, arms = Traffic(**values), _arms(table, labels)
    many, seed = int(_one(table, "clients", "1")), int(_one(table, "seed", "0"))
    if (traffic.body or traffic.path) and not traffic.requests:
        raise ScenarioError("a body needs a request; raise requests, or leave the body out")
    if table["has_target"] and (traffic.body or traffic.side == "server" or "chain" in labels):
        raise ScenarioError(
            'a body, a chain and side = "server" need the lab\'s own server; with --target, leave '
            "them out, and choose what to request with --path"
        )
    if traffic.path and not table["has_target"]:
        raise ScenarioError("a path needs --target; for the lab's own server, give a body")
    if traffic.requests and any(arm.is_quic for arm in arms):
        raise ScenarioError(
            'HTTP/3 requests are not supported, so QUIC measures handshakes only; set body = "0" '
            "and leave out requests, or leave out QUIC"
        )
    _check_s2n(arms, traffic)
    if by_client and many < len(arms):
        raise ScenarioError(f'assign = "client" needs a client for each arm: clients = {len(arms)}')
    if many == 1 and 0 < ipv6_share < 1:
        raise ScenarioError("one client has one IP version; make ipv6 0% or 100%, or add clients")
    for number in range(many):
        own = (
            labels.get("link", "") if many == 1 else f"{labels.get('link', 'client')}-{number + 1}"
        )
        words = [labels.get("part"), own, *(f"{label}={labels[label]}" for label in varying)]
        # A client keeps its link through every part and condition.
        drawn = {
            name: _draw(name, labels[name], random.Random(f"{seed} {own} {name}"))
            for name in LINK_KEYS
            if name in labels
        }
        link = Link(
            **{name: FLAG_KEYS[name].read(text) for name, text in drawn.items()},
            ipv6=number < round(ipv6_share * many),
        )
        _check_link(link, arms)
        yield Client(
            name=" ".join(filter(None, words)) or "lab",
            labels={**labels, **drawn},
            link=link,
            traffic=traffic,
            arms=(arms[number % len(arms)],) if by_client else arms,
            baseline=arms[0].name,
            count=int(_one(table, "count", str(DEFAULT_COUNT))),
            seed=seed,
        )


def _draw(name: str, text: str, chance: random.Random) -> str:
    """A value from a range: evenly on a log scale, or on a linear one if the range starts at 0."""
    key = LINK_KEYS[name]
    if not key.ranges or RANGE not in text:
        return text
    low, high = map(key.read, text.split(RANGE))
    value = low * (high / low) ** chance.random() if low else chance.uniform(0, high)
    factor, unit = _DRAWN_UNITS[key.metavar]
    return f"{value * factor:.3f}".rstrip("0").rstrip(".") + unit


def _check_s2n(arms: Sequence[Arm], traffic: Traffic) -> None:
    if not any(arm.is_s2n for arm in arms):
        return
    if not all(arm.is_s2n for arm in arms) or len({arm.chain for arm in arms}) > 1:
        raise ScenarioError(
            "a server with stack=s2n has that stack only, and one chain; give the other arms a "
            "part of their own"
        )
    if arms[0].chain and not arms[0].chain.leaf.upper().startswith("RSA"):
        raise ScenarioError('stack=s2n needs an RSA chain; set chain = "RSA-2048"')
    needs_openssl = any(arm.portable_server or arm.client_chain for arm in arms)
    if traffic.side == "server" or traffic.resumption or needs_openssl:
        raise ScenarioError(
            'stack=s2n takes no side = "server", resumption, client chain or server=portable'
        )


def _check_link(link: Link, arms: Sequence[Arm]) -> None:
    if link.mtu < 1280 and any(arm.is_quic for arm in arms):
        raise ScenarioError(f"QUIC needs an mtu of at least 1280, not {link.mtu}")
    if 2 * link.jitter > link.rtt:
        raise ScenarioError(
            f"a jitter of {1e3 * link.jitter:g}ms needs an rtt of twice that or more, "
            "since no delay can be negative"
        )
    if link.ipv6 and link.mtu < 1280:
        raise ScenarioError(f"IPv6 needs an mtu of at least 1280, not {link.mtu}")
