"""A scan as CSV, with a row for each endpoint."""

from typing import Any

import polars as pl

from pqmeter_analysis.wording.spreadsheet import guarded
from pqmeter_reports.render.terminal import printable
from pqmeter_scan.findings import Endpoint, Finding, Scan
from pqmeter_scan.formats.layout import changes


def render(scan: Scan) -> str:
    rows = [_row(endpoint) for endpoint in scan.endpoints]
    if scan.changes is not None:
        said = {target: own for each in changes(scan).values() for target, own in each.items()}
        failing = scan.failing
        for row in rows:
            own = "; ".join(said.get(row["target"], ()))
            row.update(changes=printable(own) or None, worse=row["target"] in failing)
    table = pl.DataFrame(rows, infer_schema_length=None)
    if not any(endpoint.quic for endpoint in scan.endpoints):
        table = table.drop("^quic_.*$")
    return table.with_columns(guarded(pl.col(pl.String))).write_csv()


def _row(endpoint: Endpoint) -> dict[str, Any]:
    tcp = _flat(endpoint.tcp.whole)
    quic = _flat(endpoint.quic.whole) if endpoint.quic else dict.fromkeys(tcp)
    return {
        "target": endpoint.target,
        **tcp,
        "unmet": " ".join(endpoint.unmet) or None,
        "ready": endpoint.is_ready,
        "addresses": " ".join(endpoint.tcp.addresses) or None,
        **{f"quic_{name}": value for name, value in quic.items()},
    }


def _flat(finding: Finding) -> dict[str, Any]:
    values = vars(finding) | {f"limits_{name}": each for name, each in vars(finding.limits).items()}
    del values["chains"], values["limits"]
    leaf = next((each for chain in finding.chains for each in chain.certificates), None)
    for name in ("subject", "issuer", "not_after"):
        values[name] = leaf and getattr(leaf, name) and printable(getattr(leaf, name))
    return {
        name: " ".join(value) or None if isinstance(value, tuple) else value
        for name, value in values.items()
    }
