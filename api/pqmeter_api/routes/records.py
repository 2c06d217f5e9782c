"""Records in and out."""

import asyncio
import io
from typing import Annotated

from anyio import from_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from pqmeter_api.bodies import (
    MAX_IMPORT_BYTES,
    MAX_RECORDS_BYTES,
    copy_body,
    record_lines,
    small_record_lines,
)
from pqmeter_api.models import RECEIPT_EXAMPLE, raw_body, with_example
from pqmeter_api.problems import documented
from pqmeter_api.settings import CurrentStore, whole_changes
from pqmeter_api.thread_pools import CurrentPools
from pqmeter_ingest.export import ExportFormat, encode_records
from pqmeter_ingest.files.importer import Imported, import_file
from pqmeter_ingest.files.options import DecimalMark, ImportOptions, Layout, Tool, Unit
from pqmeter_ingest.intake import Receipt, store_lines
from pqmeter_ingest.shared_inserts import MAX_SHARED_BYTES, SharedInserts
from pqmeter_store.pages import record_pages
from pqmeter_store.scratch import scratch_folder

router = APIRouter(prefix="/v1", tags=["records"])

_MEDIA_TYPES: dict[ExportFormat, str] = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_RECORD_EXAMPLE = (
    '{"v":1,"id":"01927b3e-7c00-7a55-8f0e-3d2b1c4a5e6f","experiment":"rollout",'
    '"arm":"X25519MLKEM768","outcome":"ok","handshake_us":1843.2}\n'
)
_IMPORTED_EXAMPLE = {
    "receipt": {"accepted": 2, "rejected": 0, "refusals": []},
    "experiments": ["rollout"],
    "notes": ['Read a table separated by commas: arm from "arm"; handshake from "handshake_ms".'],
}


class ImportQuery(BaseModel):
    """The options of `pqmeter import`."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("upload", max_length=1000, description="The file's name, for messages.")
    experiment: str | None = Field(None, examples=["rollout"])
    map: list[str] = Field([], description="FIELD=COLUMN, such as arm=algorithm.")
    set: list[str] = Field([], description="FIELD=VALUE, such as os=linux.")
    unit: Unit | None = None
    layout: Layout = "long"
    row_label: str | None = None
    decimal: DecimalMark | None = None
    time_format: str | None = None
    sheet: str | None = Field(None, description="Which sheet of a workbook.")
    tool: Tool | None = Field(None, alias="from", description="What wrote the file.")


@router.post(
    "/records",
    responses=with_example(RECEIPT_EXAMPLE) | documented(413, 415, 422),
    openapi_extra=raw_body(_MEDIA_TYPES["jsonl"], _RECORD_EXAMPLE),
)
async def add_records(request: Request, store: CurrentStore, pools: CurrentPools) -> Receipt:
    """Store JSON lines, plain or gzipped. The reply comes once they are durable.

    Bad lines go to the dead letters, and the rest are stored. Sending a record again is harmless.
    """
    body = io.BytesIO()
    await copy_body(request, body, max_bytes=MAX_RECORDS_BYTES)
    data = body.getvalue()
    # Handing a small body to a thread would cost more than the work on it.
    if (lines := small_record_lines(data, max_bytes=MAX_SHARED_BYTES)) is not None:
        inserts: SharedInserts = request.app.state.inserts
        return await asyncio.wrap_future(inserts.submit(lines))
    return await pools.run("records", lambda: store_lines(store, record_lines(data), source="http"))


@router.post(
    "/imports",
    responses=with_example(_IMPORTED_EXAMPLE) | documented(413, 415, 422),
    openapi_extra=raw_body("text/csv", "arm,handshake_ms\nX25519,1.52\nX25519MLKEM768,1.84\n"),
)
async def add_file(
    request: Request,
    query: Annotated[ImportQuery, Query()],
    store: CurrentStore,
    pools: CurrentPools,
) -> Imported:
    """Import the table, log or capture that is the body: all of it, or nothing."""
    flags = query.model_dump(exclude={"name", "map", "set"})
    options = ImportOptions(**flags, map=tuple(query.map), set=tuple(query.set))

    def stop_if_abandoned(step: str, rows: int) -> None:
        if from_thread.run(request.is_disconnected):
            raise HTTPException(400, "the client left, so nothing was stored")

    with scratch_folder() as folder, (folder / "upload").open("wb") as file:
        await copy_body(request, file, max_bytes=MAX_IMPORT_BYTES)
        return await pools.run(
            "imports",
            lambda: import_file(
                store,
                folder / "upload",
                options,
                source=query.name,
                progress=stop_if_abandoned,
                max_bytes=MAX_IMPORT_BYTES,
            ),
        )


@router.get(
    "/experiments/{name}/records",
    dependencies=[Depends(whole_changes)],
    response_class=StreamingResponse,
    responses={200: {"content": {each: {} for each in _MEDIA_TYPES.values()}}}
    | documented(404, 422),
)
def export_records(
    name: str, store: CurrentStore, format: ExportFormat = "jsonl"
) -> StreamingResponse:
    """Every record of an experiment, once each, in a form that an import reads back unchanged."""
    pages = record_pages(store.engine, name)
    # The experiment exists, so its name has only the characters that a header allows.
    disposition = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(encode_records(pages, format), 200, disposition, _MEDIA_TYPES[format])
