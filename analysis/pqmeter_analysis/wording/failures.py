"""Why connections failed, in words."""

from collections import Counter
from collections.abc import Mapping

from pqmeter_analysis.summaries.contents import Cause
from pqmeter_analysis.wording.figures import counted

OUTCOMES = {
    "dns": "the name did not resolve",
    "unreachable": "there was no route to the host",
    "refused": "the connection was refused",
    "timeout": "the connection timed out",
    "reset": "the connection was reset",
    "closed": "the peer closed the connection",
    "alert": "the handshake ended in a TLS alert",
    "certificate": "the certificate was not trusted",
    "too_large": "a handshake message was too large",
    "protocol": "the peer did not speak TLS as expected",
    "http": "the HTTP request failed",
    "local": "the probe itself failed",
}
_NOT_REACHED = {"dns", "unreachable", "refused", "timeout"}
_ADVICE = {
    "certificate": " If a private CA signed it, name that with --ca.",
    "alert": " `pqmeter scan` shows which versions and groups the target accepts.",
    "protocol": " `pqmeter scan` shows what the target speaks.",
}


def nothing_succeeded(causes: Counter[Cause]) -> str:
    if not causes:
        return "No connection is left to report on."
    was_reached = any(each.outcome not in _NOT_REACHED for each in causes)
    lead = "No handshake succeeded" if was_reached else "The target could not be reached"
    return f"{lead}: {counted(causes.total(), 'connection')} failed, as {commonest_cause(causes)}"


def commonest_cause(causes: Mapping[Cause, int]) -> str:
    """The end of a sentence, and any advice."""
    errors: Counter[tuple[str, str]] = Counter()
    outcomes: Counter[str] = Counter()
    for each, rows in causes.items():
        errors[each.outcome, each.error or ""] += rows
        outcomes[each.outcome] += rows
    if not errors:
        return "the cause is unknown."
    outcome, error = min(errors, key=lambda each: (-outcomes[each[0]], -errors[each], each))
    mostly = "mostly " if len(outcomes) > 1 else ""
    words = OUTCOMES.get(outcome, "something else went wrong")
    detail = f"{outcome}: {error}" if error else outcome
    return f"{mostly}{words} ({detail}).{_ADVICE.get(outcome, '')}"
