"""Where a browser is among the pages. A proxy may put any prefix before their paths."""

from urllib.parse import quote

from fastapi import Request


def root_of(request: Request) -> str:
    """The relative link from this page to `/`."""
    return "../" * (str(request.scope["path"]).count("/") - 1)


def place_of(request: Request) -> str:
    """The relative link from `/` to this page."""
    query = request.scope["query_string"].decode("latin-1")
    return quote(request.scope["path"].removeprefix("/")) + (f"?{query}" if query else "")
