"""A browser cannot send a bearer token, so it trades the read token for a cookie."""

from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from pqmeter_api.access import COOKIE, is_signed_in, may_read, pass_for
from pqmeter_api.settings import CurrentSettings
from pqmeter_reports.render.pages import render_sign_in

router = APIRouter(include_in_schema=False)

_MOST_FORM_BYTES = 64 * 1024


def _on_to(wanted: str) -> Response:
    """Whatever follows the `./`, it is a path on this host."""
    return RedirectResponse(f"./{wanted}", 303)


@router.get("/login")
async def form(request: Request, settings: CurrentSettings, next: str = "") -> Response:
    if not settings.read_tokens or is_signed_in(request, settings):
        return _on_to(next)
    return HTMLResponse(render_sign_in("", next))


@router.post("/login")
async def sign_in(request: Request, settings: CurrentSettings) -> Response:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_FORM_BYTES:
            break
    fields = parse_qs(body[:_MOST_FORM_BYTES].decode("latin-1"))
    token, wanted = (fields.get(name, [""])[0].strip() for name in ("token", "next"))
    if not may_read(token, settings):
        return HTMLResponse(render_sign_in("", wanted, was_refused=True), 401)
    reply = _on_to(wanted)
    # Behind a TLS proxy, only the browser knows that the page came by HTTPS.
    is_secure = request.headers.get("origin", str(request.url)).startswith("https:")
    # Lax lets a link from another site carry it. With no path, it stays below a proxy's prefix.
    reply.set_cookie(
        COOKIE, pass_for(token), path=None, httponly=True, samesite="lax", secure=is_secure
    )
    return reply


@router.post("/logout")
async def sign_out() -> Response:
    reply = _on_to("login")
    reply.set_cookie(COOKIE, max_age=0, path=None)
    return reply
