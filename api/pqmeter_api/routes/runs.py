"""An experiment's runs, and removing them."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from pqmeter_api.problems import documented
from pqmeter_api.settings import CurrentStore
from pqmeter_store.deletion import Deleted, delete_records
from pqmeter_store.runs import Run, list_runs

router = APIRouter(prefix="/v1/experiments/{name}", tags=["operations"])

_Name = Annotated[str, Path(description="The experiment's name.", examples=["demo"])]


class Deletion(BaseModel):
    # If a mistyped `run` were ignored, the whole experiment would go.
    model_config = ConfigDict(extra="forbid")

    run: str | None = Field(None, max_length=2048, description="Remove only this run.")
    imported: str | None = Field(
        None, alias="import", max_length=64, description="Remove only this imported table."
    )


@router.get("/runs", responses=documented(404, 422))
def runs(name: _Name, store: CurrentStore) -> list[Run]:
    """Each run, with its times, arms and counts, the earliest first."""
    return list_runs(store.engine, name)


@router.delete("", responses=documented(404, 422))
def delete(
    name: _Name, deletion: Annotated[Deletion, Query()], request: Request, store: CurrentStore
) -> Deleted:
    """Remove an experiment, a run or an import, with its results. Needs the admin token."""
    for part in ("run", "import"):
        if len(request.query_params.getlist(part)) > 1:
            raise HTTPException(422, f"{part}: name one {part} in each request")
    return delete_records(store.engine, name, run=deletion.run, imported=deletion.imported)
