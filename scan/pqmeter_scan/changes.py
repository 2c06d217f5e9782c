"""What has changed since earlier scans, which are read from their JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, ValidationError

from pqmeter_probes.programs import ProgramUsageError
from pqmeter_probes.text_files import read_text
from pqmeter_scan.findings import (
    AUTHENTICATIONS,
    STATUSES,
    Authentication,
    Change,
    Endpoint,
    Finding,
    Limits,
    Milestone,
    Scan,
    Status,
)
from pqmeter_scan.limits import PRECISION
from pqmeter_scan.policy import CONNECT, DEFAULT_POLICY, HYBRID_AT_ONCE, Policy, load_policy

_MOST_MIB = 1024
_PLAIN_FIELDS = ("groups", "browser_group", "signature", "cipher", "client_certificate")


class _Found(BaseModel):
    """What is compared of a finding. Scans of release 0.2.0 lack the fields with a default."""

    status: Status
    groups: tuple[str, ...]
    browser_group: str | None
    tls_version: str | None
    signature: str | None
    authentication: Authentication | None = None
    cipher: str | None = None
    client_certificate: str | None = None
    limits: Limits = Limits()
    unmet: tuple[str, ...] | None = None


class _Endpoint(_Found):
    target: str
    ready: bool
    quic: _Found | None


class EarlierScan(BaseModel):
    scanned_at: AwareDatetime | None = None
    policy: str = DEFAULT_POLICY
    rules: tuple[str, ...] | None = None
    limits_searched: bool = False
    endpoints: list[_Endpoint]

    def codes(self) -> set[str]:
        return set(self.rules or load_policy(DEFAULT_POLICY).codes)


def read_earlier(names: Sequence[str]) -> list[EarlierScan]:
    """The oldest first. One that does not say when it was made has its file's time."""
    scans = []
    for name in dict.fromkeys(names):
        try:
            scan = EarlierScan.model_validate_json(read_text(name, most_mib=_MOST_MIB))
            saved_s = Path("/dev/stdin" if name == "-" else name).stat().st_mtime
        except OSError as error:
            raise ProgramUsageError(f"cannot read --against {name}: {error.strerror}") from None
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            raise ProgramUsageError(
                f"--against {name} is not the output of `pqmeter scan --format json` ({problem})"
            ) from None
        scan.scanned_at = scan.scanned_at or datetime.fromtimestamp(saved_s, UTC)
        scans.append(scan)
    return sorted(scans, key=lambda scan: scan.scanned_at or 0)


def history_of(earlier: Sequence[EarlierScan], policy: Policy) -> tuple[Milestone, ...]:
    """Only scans under the same rules count the same thing as ready."""
    return tuple(
        Milestone(
            scanned_at=scan.scanned_at,
            total=len(scan.endpoints),
            ready=sum(endpoint.ready for endpoint in scan.endpoints),
        )
        for scan in earlier
        if scan.scanned_at and scan.endpoints and scan.codes() == set(policy.codes)
    )


def changes_since(earlier: Sequence[EarlierScan], scan: Scan) -> tuple[Change, ...]:
    """The worse first. Each endpoint is compared with the latest scan that has it."""
    known: dict[str, tuple[_Endpoint, _Comparison]] = {}
    for each in earlier:
        comparison = _Comparison(
            policy=scan.policy,
            earlier_codes=each.codes(),
            has_limits=each.limits_searched and scan.limits_searched,
        )
        known |= {_key(endpoint.target): (endpoint, comparison) for endpoint in each.endpoints}
    changes = []
    for now in scan.endpoints:
        if _key(now.target) in known:
            before, comparison = known[_key(now.target)]
            found = list(comparison.of_endpoint(before, now))
        else:
            found = [("target", None, now.target, not now.is_ready)]
        changes += [Change(now.target, *each) for each in found]
    listed = {_key(now.target) for now in scan.endpoints}
    changes += [
        Change(gone.target, "target", gone.target, None, worse=False)
        for gone in earlier[-1].endpoints
        if _key(gone.target) not in listed
    ]
    return tuple(sorted(changes, key=lambda change: not change.worse))


def _key(target: str) -> str:
    return target.lower()


_Difference = tuple[str, Any, Any, bool]
"""The field, its value before and after, and whether that is worse."""


@dataclass(frozen=True, kw_only=True)
class _Comparison:
    policy: Policy
    earlier_codes: set[str]
    has_limits: bool

    def of_endpoint(self, before: _Endpoint, now: Endpoint) -> Iterator[_Difference]:
        if before.ready != now.is_ready and self.earlier_codes == set(self.policy.codes):
            yield "ready", before.ready, now.is_ready, before.ready
        yield from self._of_finding(before, now.tcp.whole)
        if before.quic and now.quic:
            for field, *rest in self._of_finding(before.quic, now.quic.whole):
                yield f"quic.{field}", rest[0], rest[1], rest[2]

    def _of_finding(self, before: _Found, now: Finding) -> Iterator[_Difference]:
        if before.status != now.status:
            fell = STATUSES.index(now.status) > STATUSES.index(before.status)
            # Meeting another policy may well mean giving up the browsers' hybrid.
            matters = HYBRID_AT_ONCE in self.policy.browsers or bool(now.unmet)
            yield "status", before.status, now.status, fell and matters
        if not before.tls_version or not now.tls_version:
            return  # One of the two got no handshake, and the status has said so.
        old, new = before.authentication, now.authentication
        if old and new and old != new:
            yield "authentication", old, new, self._rank(new) > self._rank(old)
        if before.unmet is not None:
            common = self.earlier_codes & set(self.policy.codes)
            was, missed = common & set(before.unmet), common & set(now.unmet)
            if was != missed:
                yield "unmet", sorted(was), sorted(missed), bool(missed - was)
        if before.tls_version != now.tls_version:
            is_older = now.tls_version < before.tls_version
            yield "tls_version", before.tls_version, now.tls_version, is_older
        for field in _PLAIN_FIELDS:
            if field in before.model_fields_set and getattr(before, field) != getattr(now, field):
                yield field, getattr(before, field), getattr(now, field), False
        for field in ("hello_bytes", "client_chain_bytes") * self.has_limits:
            had, has = getattr(before.limits, field), getattr(now.limits, field)
            # Two searches for one limit may end a step apart.
            if had != has and not (had and has and abs(has / had - 1) <= 2 * PRECISION):
                yield f"limits.{field}", had, has, bool(has and (not had or has < had))

    def _rank(self, authentication: Authentication) -> int:
        is_fine = authentication == "post_quantum_only" and CONNECT not in self.policy.browsers
        return 0 if is_fine else AUTHENTICATIONS.index(authentication)
