"""The part of ClickHouse's HTTP interface that clickhouse-connect uses.

This is the protocol alone. What a statement may do is decided by the executor that is passed in.
"""

import base64
import email.parser
import email.policy
import hmac
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from pqmeter_store.engine import StoreError

_FORMAT = re.compile(r"\s+FORMAT\s+(\w+)\s*;?\s*$", re.IGNORECASE)
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", "0": "\0"}


@dataclass(frozen=True)
class Statement:
    """`sql` is without its FORMAT clause. `data` holds the rows of an INSERT, in that format."""

    sql: str
    parameters: Mapping[str, str]
    format: str
    data: bytes


Executor = Callable[[Statement], bytes]
"""Runs a statement and returns its result in the statement's format, or raises `StoreError`."""


def _form_fields(content_type: str, body: bytes) -> dict[str, str]:
    parser = email.parser.BytesParser(policy=email.policy.HTTP)
    form = parser.parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    return {
        str(part.get_param("name", header="content-disposition")): payload.decode(errors="replace")
        for part in form.iter_parts()
        if isinstance(payload := part.get_payload(decode=True), bytes)
    }


def _statement(request: Request, body: bytes) -> Statement:
    fields = dict(request.query_params)
    content_type = request.headers.get("content-type", "")
    if content_type.startswith("multipart/form-data"):  # how long parameters are sent
        fields, body = fields | _form_fields(content_type, body), b""
    if "query" not in fields:
        fields["query"], body = body.decode(errors="replace"), b""
    clause = _FORMAT.search(fields["query"])
    parameters = {
        name.removeprefix("param_"): re.sub(
            r"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[1]), value, flags=re.DOTALL
        )
        for name, value in fields.items()
        if name.startswith("param_")
    }
    sql = fields["query"][: clause.start()] if clause else fields["query"]
    return Statement(sql, parameters, clause[1] if clause else "TabSeparated", body)


def create_clickhouse_app(execute: Executor, *, user: str, password: str) -> Starlette:
    """An application that answers one user's statements through `execute`."""
    expected = b"Basic " + base64.b64encode(f"{user}:{password}".encode())

    async def answer(request: Request) -> Response:
        if not hmac.compare_digest(request.headers.get("authorization", "").encode(), expected):
            return _failure(403, "Code: 516. Authentication failed: wrong user or password.")
        statement = _statement(request, await request.body())
        try:
            return Response(await run_in_threadpool(execute, statement))
        except StoreError as error:
            return _failure(400, str(error))

    async def ping(request: Request) -> Response:
        return PlainTextResponse("Ok.\n")

    return Starlette(routes=[Route("/", answer, methods=["GET", "POST"]), Route("/ping", ping)])


def _failure(status: int, message: str) -> Response:
    code = re.search(r"Code: (\d+)", message)
    headers = {"X-ClickHouse-Exception-Code": code[1] if code else "1002"}
    return PlainTextResponse(message, status, headers)
