"""A scan in words: the counts, and what to do about each fault, the worst first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pqmeter_scan.findings import STATUSES, Change, Endpoint, Finding, Result, Scan, Status
from pqmeter_scan.policy import ANSWERS, CONNECT, HYBRID_AT_ONCE, Policy, Rule

NGINX_GROUPS = "ssl_ecdh_curve X25519MLKEM768:X25519:P-256:P-384:P-521:X448:ffdhe2048:ffdhe3072;"

# What each status means, and what to do.
_ADVICE: dict[Status, tuple[str, str]] = {
    "unreachable": (
        "No answer",
        "Check the name, the port and the firewall between here and there, or take it off the "
        "list.",
    ),
    "not_tls": (
        "Answers with something else",
        "Check the port. For STARTTLS, list it as smtp://HOST:PORT or postgres://HOST:PORT.",
    ),
    "breaks_on_large_hello": (
        "Fails on a large or split hello",
        "Browsers send such hellos today. Update the server, or the proxy or firewall before it, "
        "so that it reads a whole ClientHello.",
    ),
    "tls12_only": (
        "Has no TLS 1.3",
        "Turn TLS 1.3 on, since post-quantum groups need it. In nginx: ssl_protocols TLSv1.2 "
        "TLSv1.3;",
    ),
    "classical": (
        "Has no post-quantum group",
        "Update its TLS library, say to OpenSSL 3.5 or Go 1.24, and turn X25519MLKEM768 on.",
    ),
    "mixed": (
        "Gives a hybrid only some of the time",
        "Its servers differ. Find those behind the name or the balancer that lag, and update them.",
    ),
    "prefers_classical": (
        "Can do a hybrid, but picks a classical group",
        f"Put X25519MLKEM768 before the groups that it has, and remove none. In nginx: "
        f"{NGINX_GROUPS}",
    ),
    "after_retry": (
        "Gives a hybrid only after another round trip",
        "Accept and prefer X25519MLKEM768, whose key share browsers send at once.",
    ),
}
_FOR_POSTGRESQL: dict[Status, str] = {
    "tls12_only": "Remove ssl_max_protocol_version, since post-quantum groups need TLS 1.3.",
    **dict.fromkeys(
        ("classical", "prefers_classical", "after_retry"),
        "Put X25519MLKEM768 first in ssl_groups, and remove none. That setting came with "
        "PostgreSQL 18, and the group needs OpenSSL 3.5.",
    ),
}
_KEY_EXCHANGES: dict[Status, str] = {
    "post_quantum": "with a hybrid at once",
    "after_retry": "with a hybrid after a retry",
    "prefers_classical": "classical by choice",
    "mixed": "mixed",
    "classical": "classical",
    "tls12_only": "without TLS 1.3",
    "breaks_on_large_hello": "broken by a large hello",
    "not_tls": "not TLS",
    "unreachable": "unreachable",
}
_AUTHENTICATIONS = {
    "dual": "with both chains",
    "partial": "partly post-quantum",
    "classical": "classical",
    "post_quantum_only": "post-quantum only",
    "breaks": "broken by an offer of ML-DSA",
}


@dataclass(frozen=True)
class Fault:
    """`code` is a status, an authentication, or a rule's code."""

    code: str
    title: str
    advice: str


_READY = Fault("ready", "Ready", "")
_BREAKS = Fault(
    "breaks",
    "Fails when ML-DSA is offered",
    "Chromium offers it today. Update the server, or the proxy or firewall before it, so that it "
    "passes over signatures that it does not know, and carries a larger chain.",
)
_POST_QUANTUM_ONLY = Fault(
    "post_quantum_only",
    "Has no classical chain",
    "Most of today's clients cannot connect. Serve an ECDSA or RSA chain beside it. In nginx: a "
    "second ssl_certificate and ssl_certificate_key.",
)
_NO_BROWSER_CHAIN = Fault(
    CONNECT, "Has no chain that browsers accept", "Serve a sound ECDSA P-256 or RSA chain too."
)
# Faults that lock clients out come before those that only leave them classical.
_LOCKED_OUT = (_BREAKS.code, _POST_QUANTUM_ONLY.code, CONNECT)
_ORDER = (*STATUSES[:-4:-1], *_LOCKED_OUT, *STATUSES[-4::-1])


@dataclass(frozen=True, kw_only=True)
class Section:
    """The endpoints that have one fault over one transport, or those that are ready."""

    fault: Fault
    title: str
    findings: list[tuple[str, Finding]]


def faults(target: str, result: Result, policy: Policy) -> list[Fault]:
    """What stands between an endpoint and the policy, over one transport."""
    whole = result.whole
    if ANSWERS in whole.unmet and whole.authentication == "breaks":
        return [_BREAKS]
    found = [_of_rule(rule) for rule in policy.rules if rule.code in whole.unmet]
    if CONNECT in whole.unmet:
        found = [*_of_chains(result), *found]
    is_by_status = (
        CONNECT in whole.unmet and not whole.browser_group and not any(_of_chains(result))
    )
    if whole.status in _ADVICE and (is_by_status or {ANSWERS, HYBRID_AT_ONCE} & set(whole.unmet)):
        title, advice = _ADVICE[whole.status]
        if target.startswith("postgres"):
            advice = _FOR_POSTGRESQL.get(whole.status, advice)
        elif target.startswith("smtp"):
            advice = advice.partition(" In nginx")[0]
        found.insert(0, Fault(whole.status, title, advice))
    if whole.unmet and not found:
        found.append(Fault(whole.unmet[0], "Fails some browsers", "See each of its addresses."))
    return list(dict.fromkeys(found))


def _of_chains(result: Result) -> Iterator[Fault]:
    for finding in result.addresses.values():
        if finding.authentication == "breaks":
            yield _BREAKS
        elif finding.chains and not finding.chain("classical"):
            yield _POST_QUANTUM_ONLY
        elif finding.chains and not finding.has_browser_chain:
            yield _NO_BROWSER_CHAIN


def _of_rule(rule: Rule) -> Fault:
    kind = {"classical": "classical", "post_quantum": "post-quantum"}.get(rule.name)
    what = f"a {kind} {rule.table.removesuffix('s')}" if kind else rule.name
    if not rule.is_required:
        title = f"Accepts {what}, which the policy forbids"
        return Fault(rule.code, title, "Turn that off, once no client depends on it.")
    advice = {
        "versions": "Turn that version on.",
        "groups": "Add it to the groups that it has, and remove none.",
        "signatures": "Serve a chain with it in every certificate, beside those that it has.",
        "ciphers": "Add it to the ciphers that it has.",
    }
    return Fault(rule.code, f"Lacks {what}", advice[rule.table])


def advice_for(endpoint: Endpoint, result: Result, policy: Policy) -> str | None:
    if not any(result is each for each in endpoint.judged):
        return None
    return " ".join(fault.advice for fault in faults(endpoint.target, result, policy)) or None


def opening(scan: Scan) -> list[str]:
    """The count, a line on the key exchange, one on authentication, and one on what changed."""
    total, policy = len(scan.endpoints), scan.policy
    verb = "is" if scan.ready == 1 or total == 1 else "are"
    meaning = f": {policy.description.rstrip('.')}" if policy.description else ""
    lines = [f'{scan.ready:,} of {total:,} {verb} ready under the policy "{policy.name}"{meaning}.']
    lines.append(f"Key exchange: {_tally(scan.counts, _KEY_EXCHANGES)}.")
    if any(endpoint.quic for endpoint in scan.endpoints):
        answers = sum(result is each.quic for each in scan.endpoints for result in each.judged)
        lines[-1] += f" QUIC answers on {answers:,}, and is judged too." if answers else ""
        lines[-1] += "" if answers else " None answers over QUIC."
    if tally := _tally(scan.authentication_counts, _AUTHENTICATIONS):
        lines.append(f"Authentication: {tally}.")
    if scan.changes is not None:
        worse, changed = len(scan.failing), len({change.target for change in scan.changes})
        others = f", and {changed - worse:,} changed in other ways" * (changed > worse)
        news = f"{worse:,} got worse{others}" if changed else "nothing has changed"
        lines.append(f"Since the last scan: {news}.")
    return lines


def _tally(counts: Mapping[Any, int], words: Mapping[Any, str]) -> str:
    return ", ".join(f"{count:,} {words[kind]}" for kind, count in counts.items() if count)


def change_in_words(change: Change) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return (", ".join(value) if isinstance(value, list | tuple) else str(value or "")) or "none"

    if change.field == "target":
        return ("new, and not ready" if change.worse else "new") if change.after else "not listed"
    return f"{change.field}: {shown(change.before)} → {shown(change.after)}"


def sections(scan: Scan) -> list[Section]:
    """The worst first, and the ready ones last. An endpoint is under each of its faults."""
    found: defaultdict[tuple[Fault, str], list[tuple[str, Finding]]] = defaultdict(list)
    for endpoint in scan.endpoints:
        if endpoint.is_ready:
            found[_READY, ""].append((endpoint.target, endpoint.judged[0].whole))
        over_tcp: list[Fault] = []
        for result in endpoint.judged:
            own = faults(endpoint.target, result, scan.policy)
            for fault in (fault for fault in own if fault not in over_tcp):
                over = " over QUIC" * (result is endpoint.quic)
                found[fault, over].append((endpoint.target, result.whole))
            over_tcp = own
    order = [*_ORDER, *scan.policy.codes, _READY.code]
    return [
        Section(fault=fault, title=fault.title + over, findings=found[fault, over])
        for fault, over in sorted(found, key=lambda key: (order.index(key[0].code), key[1]))
    ]
