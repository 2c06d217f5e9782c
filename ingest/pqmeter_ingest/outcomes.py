"""Tells a failure's outcome from the words that some other program had for it."""

import re
import ssl

import polars as pl

# The first that matches decides: "alert bad certificate" is an alert, and not our verification.
_SIGNS = {
    "alert": r"\balert\b|remote error: tls|no (shared|suitable)|no_overlap|cipher_mismatch"
    r"|unsupported protocol",
    "local": r"too many open files|assign requested address|bindexception",
    "dns": r"resolv|no such host|unknownhost|\blookup\b|\bdns\b|getaddrinfo|enotfound",
    "timeout": r"time(d)?[ _-]?out|deadline exceeded",
    "refused": r"refused",
    "unreachable": r"unreach|no ?route",
    "reset": r"reset|broken pipe",
    "certificate": r"cert(ificate|_)|cert(invalid|expired|revoked)|x509|pkix|untrusted",
    "closed": r"closed|\beof\b|empty[ _]re(ply|sponse)|terminated|nohttpresponse|ssl_error_syscall"
    r"|socket (disconnected|hang up)",
    "protocol": r"wrong version|http request|protocol[ _]error|not look like a tls",
}
_PATTERNS = {outcome: re.compile(signs, re.IGNORECASE) for outcome, signs in _SIGNS.items()}
# As OpenSSL, Java and Go write it.
_ALERT = re.compile(r"(?:\balert:?|remote error: tls:) (?!number)([a-z]+(?:[ _][a-z]+){0,3})", re.I)


def outcome_of(message: str, *, otherwise: str = "other") -> str:
    """
    >>> outcome_of("Recv failure: Connection reset by peer"), outcome_of("it broke")
    ('reset', 'other')
    """
    return next((name for name, signs in _PATTERNS.items() if signs.search(message)), otherwise)


def alert_of(message: str) -> str | None:
    """
    >>> alert_of("javax.net.ssl.SSLException: Received fatal alert: handshake_failure")
    'handshake failure'
    """
    found = _ALERT.search(message)
    return found[1].lower().replace("_", " ") if found else None


def alert_named(code: int) -> str:
    """
    >>> alert_named(48), alert_named(200)
    ('unknown ca', 'number 200')
    """
    names = {each.value: each.name for each in ssl.AlertDescription}
    name = names.get(code, f"number {code}").removeprefix("ALERT_DESCRIPTION_")
    return name.lower().replace("_", " ")


def outcomes_of(messages: pl.Series) -> pl.Series:
    """`outcome_of` for a column, in which a null stays null."""
    distinct = messages.drop_nulls().unique()
    outcomes = pl.Series(map(outcome_of, distinct), dtype=pl.String)
    return messages.replace_strict(distinct, outcomes, default=None, return_dtype=pl.String)
