"""The REST service."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from pqmeter_api.admin import authorise_any
from pqmeter_api.lanes import Lanes, report_turn
from pqmeter_api.problems import answer_with_problems, documented
from pqmeter_api.routes import adoption, health, operations, records, reports, runs
from pqmeter_api.settings import Settings
from pqmeter_ingest.shared_inserts import SharedInserts
from pqmeter_store.store import Store


def create_app(store: Store, settings: Settings | None = None) -> FastAPI:
    """Every route needs a token where tokens are set, except those in `access.OPEN_PATHS`."""
    app = FastAPIOffline(
        title="pqmeter",
        version=version("pqmeter"),
        redoc_url=None,
        dependencies=[Depends(authorise_any)],
        responses=documented(401, 403, 503),
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.lanes = Lanes()
    app.state.store = store
    app.state.inserts = SharedInserts(store, source="http")
    app.state.settings = settings or Settings()
    answer_with_problems(app)
    # Routes are tried in order, and this one is called most by far.
    app.include_router(records.router)
    app.include_router(reports.router, dependencies=[Depends(report_turn)])
    app.include_router(adoption.router, dependencies=[Depends(report_turn)])
    app.include_router(runs.router)
    app.include_router(operations.router)
    app.include_router(health.router)
    return app
