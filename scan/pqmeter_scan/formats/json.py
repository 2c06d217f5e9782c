"""A scan as JSON, with all that it found."""

import json
from dataclasses import asdict
from typing import Any

from pqmeter_scan.advice import advice_for, opening
from pqmeter_scan.findings import Endpoint, Result, Scan


def render(scan: Scan) -> str:
    def result(endpoint: Endpoint, own: Result) -> dict[str, Any]:
        addresses = [{"address": at, **vars(each)} for at, each in own.addresses.items()]
        advice = advice_for(endpoint, own, scan.policy)
        return {**vars(own.whole), "advice": advice, "addresses": addresses}

    endpoints = [
        {
            "target": endpoint.target,
            **result(endpoint, endpoint.tcp),
            "ready": endpoint.is_ready,
            "unmet": endpoint.unmet,
            "quic": endpoint.quic and result(endpoint, endpoint.quic),
        }
        for endpoint in scan.endpoints
    ]
    whole = {
        "answer": " ".join(opening(scan)),
        "scanned_at": scan.scanned_at.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "policy": scan.policy.name,
        "rules": scan.policy.codes,
        "limits_searched": scan.limits_searched,
        "total": len(endpoints),
        "ready": scan.ready,
        "counts": scan.counts,
        "authentication_counts": scan.authentication_counts,
        "warnings": scan.warnings,
        "changes": scan.changes,
        "endpoints": endpoints,
    }
    return json.dumps(whole, indent=2, default=asdict) + "\n"
