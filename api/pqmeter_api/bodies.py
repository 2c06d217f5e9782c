"""Reads a request's body within a limit."""

import io
from contextlib import suppress
from typing import IO

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_ingest.files.unpack import decompressed

MAX_RECORDS_BYTES = 32 * 1024 * 1024
MAX_RECORDS_LINES = 100_000
MAX_IMPORT_BYTES = 16 * 1024**3

_GZIP_MAGIC = b"\x1f\x8b"


async def copy_body(request: Request, sink: IO[bytes], *, max_bytes: int) -> None:
    """Write the body as it was sent. One past the limit is refused without reading it all."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise HTTPException(415, f'the encoding "{encoding}" is not supported; use gzip, or none')
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(415, "send the data itself as the body: curl --data-binary @FILE")
    too_large = TooLargeError(f"the body is over the limit of {max_bytes} bytes; send it in parts")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > max_bytes:
        raise too_large
    try:
        async for block in request.stream():
            if sink.tell() + len(block) > max_bytes:
                raise too_large
            sink.write(block)
    except ClientDisconnect as error:
        raise HTTPException(400, "the body was cut short, so nothing was stored") from error
    sink.flush()


def record_lines(body: bytes, *, max_bytes: int = MAX_RECORDS_BYTES) -> bytes:
    """The JSON lines in a body, which may be gzipped."""
    if body.startswith(_GZIP_MAGIC):
        try:
            body = b"".join(decompressed(io.BytesIO(body), max_bytes=max_bytes))
        except FileError as error:
            raise type(error)(f"the body: {error}") from error
    if body.count(b"\n", 0, -1) >= MAX_RECORDS_LINES:
        raise TooLargeError(
            f"the body is over the limit of {MAX_RECORDS_LINES} lines; send it in parts"
        )
    return body


def small_record_lines(body: bytes, *, max_bytes: int) -> bytes | None:
    """As `record_lines`, or None if they take more than `max_bytes`, packed or unpacked."""
    if len(body) <= max_bytes:
        with suppress(TooLargeError):
            return record_lines(body, max_bytes=max_bytes)
    return None
