"""What a load test found: connections a second, processor time, and the cores that are needed."""

from collections.abc import Iterator, Mapping
from typing import Any

from pqmeter_analysis.wording.figures import decimals_for, number, percent
from pqmeter_lab.load_answer import load_answer
from pqmeter_lab.scenario import Client, Part
from pqmeter_lab.throughput import Throughput
from pqmeter_reports.render.layout import Table
from pqmeter_reports.render.markdown import escaped, markdown_table
from pqmeter_reports.render.text import aligned, wrapped

Loads = Mapping[tuple[str, str], Throughput]
"""By client and arm."""


def load_text(part: Part, loads: Loads, at: int | None) -> str:
    tables = (
        "\n  ".join(
            [table.title, *aligned(table.header, table.rows, left=_names(part)), table.note or ""]
        )
        for table in _tables(part, loads, at)
    )
    return "\n\n".join([wrapped(_answer(part, loads, at)), *tables])


def load_markdown(part: Part, loads: Loads, at: int | None) -> str:
    return f"\n{escaped(_answer(part, loads, at))}\n" + "".join(
        f"\n**{escaped(table.title)}**\n\n"
        f"{markdown_table(table.header, table.rows, left=_names(part))}\n"
        for table in _tables(part, loads, at)
    )


def load_json(part: Part, loads: Loads, at: int | None) -> list[dict[str, Any]]:
    def interval(load: Throughput, factor: float) -> dict[str, float | None]:
        return dict(zip(("value", "low", "high"), load.processor(factor), strict=True))

    return [
        {
            "load": place,
            "arm": load.arm,
            "connections_a_second": load.rate,
            "processor_ms": interval(load, 1e3),
            "at": at,
            "cores": at and interval(load, at),
        }
        for place, load in _each(part, loads)
    ]


def _answer(part: Part, loads: Loads, at: int | None) -> str:
    """Of several conditions, it describes the one with the most connections at once."""
    client = max(part.clients, key=lambda each: each.traffic.concurrency or 0)
    arms = sorted((arm.name for arm in client.arms), key=lambda name: name != client.baseline)
    answer = load_answer([loads[client.name, arm] for arm in arms], at=at)
    if len(part.clients) == 1:
        return answer
    return f'{answer} That is for the load "{_place(part, client)}"; the others are below.'


def _place(part: Part, client: Client) -> str:
    return client.name.removeprefix(f"{part.name} ")


def _names(part: Part) -> int:
    """How many columns name a row. A single load needs no column of its own."""
    return 1 if len(part.clients) == 1 else 2


def _each(part: Part, loads: Loads) -> Iterator[tuple[str, Throughput]]:
    for client in part.clients:
        place = _place(part, client)
        yield from ((place, loads[client.name, arm.name]) for arm in client.arms)


def _tables(part: Part, loads: Loads, at: int | None) -> Iterator[Table]:
    rates, costs, last = [], [], None
    names = ["load", "arm"][-_names(part) :]
    for place, load in _each(part, loads):
        lead, last = [place * (place != last), load.arm][-len(names) :], place
        failures = ", ".join(f"{count:,} {name}" for name, count in load.failures.items())
        failed = percent(load.failures.total() / load.connections)
        rates.append(
            [
                *lead,
                f"{load.rate:,.0f}",
                f"{min(load.rates):,.0f} to {max(load.rates):,.0f}",
                "-" if load.server_busy is None else f"{load.server_busy:.0%}",
                f"{failed} ({failures})" if failures else failed,
            ]
        )
        if load.server_busy is not None:
            costs.append([*lead, *(_figure(load, factor) for factor in (1e3, at) if factor)])
    if costs:
        yield Table(
            title="The server's processor time (95% interval)",
            header=[*names, "ms a connection", *([f"cores at {at:,} a second"] if at else [])],
            rows=costs,
            note="These are fully busy cores like this machine's, with no reserve."
            if at
            else "--at N gives the cores for N handshakes a second.",
        )
    yield Table(
        title="Successful connections a second",
        header=[*names, "median", "bursts", "server busy", "failed"],
        rows=rates,
        note="A server that is not nearly always busy was not the limit: it could do more."
        if costs
        else "--server-pid PID adds the server's processor time.",
    )


def _figure(load: Throughput, factor: float) -> str:
    value, low, high = load.processor(factor)
    if value is None:
        return "no success"
    decimals = decimals_for(value, low, high)
    spread = "one burst" if low is None else f"{number(low, decimals)} to {number(high, decimals)}"
    return f"{number(value, decimals)} ({spread})"
