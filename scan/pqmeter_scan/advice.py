"""A scan in words: the counts, and what to do about each status, the worst first."""

from dataclasses import dataclass

from pqmeter_scan.findings import STATUSES, Finding, Scan, Status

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
        "Put X25519MLKEM768 before the groups that it has, and remove none. In nginx: "
        "ssl_ecdh_curve X25519MLKEM768:X25519:P-256:P-384:P-521:X448;",
    ),
    "after_retry": (
        "Gives a hybrid only after another round trip",
        "Accept and prefer X25519MLKEM768, whose key share browsers send at once.",
    ),
    "post_quantum": ("Ready", ""),
}


@dataclass(frozen=True, kw_only=True)
class Section:
    """The endpoints that have one status over one transport."""

    status: Status
    title: str
    advice: str
    findings: list[tuple[str, Finding]]


def advice_for(status: Status) -> str | None:
    return _ADVICE[status][1] or None


def opening(scan: Scan) -> str:
    total = len(scan.endpoints)
    verb = "is" if scan.ready == 1 or total == 1 else "are"
    words = f"{scan.ready:,} of {total:,} {verb} ready for post-quantum key exchange."
    over_quic = [each.quic.whole.status for each in scan.endpoints if each.quic]
    if not over_quic:
        return words
    answering = len(over_quic) - over_quic.count("unreachable")
    if not answering:
        return f"{words} None answers over QUIC."
    ready = over_quic.count("post_quantum")
    return f"{words} Over QUIC, a hybrid comes from {ready:,} of the {answering:,} with an answer."


def sections(scan: Scan) -> list[Section]:
    """The worst first, and the ready ones last. Having no QUIC is no fault, and gets none."""
    found = []
    for status in reversed(STATUSES):
        meaning, advice = _ADVICE[status]
        tcp = [(each.target, each.tcp.whole) for each in scan.endpoints]
        quic = [(each.target, each.quic.whole) for each in scan.endpoints if each.quic]
        for over, findings in (("", tcp), (" over QUIC", quic * (status != "unreachable"))):
            if chosen := [pair for pair in findings if pair[1].status == status]:
                title = f"{meaning}{over}"
                found.append(Section(status=status, title=title, advice=advice, findings=chosen))
    return found
