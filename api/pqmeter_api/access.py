"""Who may call a route. GET needs a read token, and any other method a write token."""

import hmac
import ipaddress
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pqmeter_api.settings import CurrentSettings, Settings
from pqmeter_api.tokens import CLIENT_VARIABLE, READ_VARIABLE, WRITE_VARIABLE

OPEN_PATHS = ("/healthz", "/readyz", "/docs", "/login", "/logout")
COOKIE = "pqmeter_reader"

_bearer = HTTPBearer(auto_error=False, description="Needed where the server has tokens set.")


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _matches(given: str, tokens: tuple[str, ...]) -> bool:
    return any(
        hmac.compare_digest(given.encode("latin-1", "replace"), each.encode()) for each in tokens
    )


def pass_for(token: str) -> str:
    """What a browser keeps in place of the token, since cookies reach every port of a host."""
    return hmac.new(token.encode(), COOKIE.encode(), "sha256").hexdigest()


def may_read(token: str, settings: Settings) -> bool:
    return _matches(token, settings.read_tokens)


def is_signed_in(request: Request, settings: Settings) -> bool:
    return _matches(request.cookies.get(COOKIE, ""), tuple(map(pass_for, settings.read_tokens)))


def _refuse_other_sites(request: Request, settings: Settings) -> None:
    """A web page can make its visitor's browser call loopback, or point its own name there."""
    host = request.headers.get("host", "localhost")
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    is_foreign_name = settings.loopback_names_only and not is_loopback(name)
    origin = request.headers.get("origin")
    if is_foreign_name or (origin is not None and origin.partition("://")[2] != host):
        raise HTTPException(
            403,
            "without tokens this server answers only at its own loopback address; "
            f"to use it from elsewhere, start it with {READ_VARIABLE} and {WRITE_VARIABLE}",
        )


async def authorise(
    request: Request,
    settings: CurrentSettings,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> None:
    """Raises unless the request may go on. With only a write token set, reading is open."""
    if request.scope["path"] in OPEN_PATHS:
        return
    reads = request.method in ("GET", "HEAD")
    known = settings.read_tokens + settings.write_tokens
    if not (settings.read_tokens if reads else known):
        _refuse_other_sites(request, settings)
        return
    if reads and is_signed_in(request, settings):
        return
    given = credentials.credentials if credentials else ""
    if _matches(given, settings.read_tokens if reads else settings.write_tokens):
        return
    advice = (
        f"send the server's {READ_VARIABLE if reads else WRITE_VARIABLE} as a bearer token "
        f"(pqmeter's programs take it from {CLIENT_VARIABLE})"
    )
    if _matches(given, known):
        raise HTTPException(403, f"this token may not {'read' if reads else 'write'}; {advice}")
    challenge = {"WWW-Authenticate": "Bearer"}
    raise HTTPException(401, f"the token is missing or wrong; {advice}", challenge)
