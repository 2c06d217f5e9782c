"""Says who a log's client was, without saying who it is."""

import ipaddress

import polars as pl

from pqmeter_analysis.model.user_agents import SYSTEMS
from pqmeter_ingest.pseudonyms import pseudonyms_of


def os_of(user_agent: pl.Expr) -> pl.Expr:
    return pl.coalesce(
        pl.when(user_agent.str.contains(token, literal=True)).then(pl.lit(name))
        for token, name in SYSTEMS.items()
    )


def _network_of(address: str) -> str | None:
    try:
        return str(ipaddress.ip_network((address, 48), strict=False))
    except ValueError:
        return None


def visitors_of(written: pl.Series) -> pl.DataFrame:
    """`client`, `subnet` and `ip_version`, for addresses that may have a port after them."""
    ipv4 = written.str.extract(r"^\[?(?:::ffff:)?([0-9]{1,3}(?:\.[0-9]{1,3}){3})\]?(?::[0-9]+)?$")
    others = pl.select(pl.when(ipv4.is_null()).then(written)).to_series()
    ipv6 = others.str.replace(r"^\[(.*)\](:[0-9]+)?$", "${1}").str.to_lowercase()
    distinct = ipv6.drop_nulls().unique()
    networks = pl.Series(map(_network_of, distinct), dtype=pl.String)
    ipv6_network = ipv6.replace_strict(distinct, networks, default=None, return_dtype=pl.String)
    return pl.select(
        client=pseudonyms_of(ipv4.fill_null(ipv6)),
        subnet=pseudonyms_of(ipv4.str.replace(r"[0-9]+$", "0/24").fill_null(ipv6_network)),
        ip_version=pl.when(ipv4.is_not_null()).then(4).when(ipv6_network.is_not_null()).then(6),
    )
