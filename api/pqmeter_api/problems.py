"""Errors as RFC 9457 problem details, or for a browser as a page."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from pqmeter_analysis.model.errors import ReportError, UnknownExperimentError
from pqmeter_api.browsing import place_of, root_of
from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_reports.render.pages import render_problem, render_sign_in
from pqmeter_reports.render.site import Site
from pqmeter_store.engine import OutOfMemoryError, StoreError, is_out_of_memory

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    UnknownExperimentError: 404,
    ReportError: 422,
    TooLargeError: 413,
    FileError: 422,
    StoreError: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=['no experiment is named "dmeo"; the store has: demo'])


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, for the problems that it can answer with."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, media_type=MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    for kind in (*_STATUSES, MemoryError, RuntimeError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    status, detail, headers = _described(error)
    if "text/html" not in request.headers.get("accept", ""):
        return problem(status, detail, headers)
    if status == 401:
        page = render_sign_in(root_of(request), place_of(request))
    else:
        page = render_problem(Site(root_of(request)), status, detail)
    return HTMLResponse(page, status, headers)


def _described(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers
    if isinstance(error, RequestValidationError):
        reasons = (
            f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        return 422, "; ".join(reasons), None
    is_unforeseen = isinstance(error, MemoryError | RuntimeError)
    if isinstance(error, OutOfMemoryError) or (is_unforeseen and is_out_of_memory(error)):
        return 503, str(OutOfMemoryError()), {"Retry-After": "10"}
    if is_unforeseen:
        raise error
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return status, str(error), None
