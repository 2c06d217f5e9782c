"""Who may delete. Every probe holds a write token, so deleting has a token of its own."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pqmeter_api.access import authorise
from pqmeter_api.settings import CurrentSettings
from pqmeter_api.tokens import ADMIN_VARIABLE

_bearer = HTTPBearer(auto_error=False, description="Needed where the server has tokens set.")


async def authorise_any(
    request: Request,
    settings: CurrentSettings,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> None:
    """As `authorise`, but DELETE always needs an admin token, even on a server without others."""
    if request.method != "DELETE":
        await authorise(request, settings, credentials)
        return
    given = (credentials.credentials if credentials else "").encode("latin-1")

    def is_among(tokens: tuple[str, ...]) -> bool:
        return any(hmac.compare_digest(given, each.encode()) for each in tokens)

    if is_among(settings.admin_tokens):
        return
    advice = f"start the server with {ADMIN_VARIABLE} set, and send that as a bearer token"
    if is_among(settings.read_tokens + settings.write_tokens):
        raise HTTPException(403, f"this token may not delete; {advice}")
    raise HTTPException(
        401, f"deleting needs the admin token; {advice}", {"WWW-Authenticate": "Bearer"}
    )
