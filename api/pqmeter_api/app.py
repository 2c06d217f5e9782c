"""The REST service."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from pqmeter_api.admin import authorise_any
from pqmeter_api.problems import answer_with_problems, documented
from pqmeter_api.report_queue import ReportQueue
from pqmeter_api.routes import (
    adoption,
    health,
    operations,
    records,
    reference,
    reports,
    runs,
    signing_in,
)
from pqmeter_api.settings import Settings, whole_changes
from pqmeter_api.thread_pools import ThreadPools
from pqmeter_ingest.shared_inserts import SharedInserts
from pqmeter_store.store import Store


def create_app(store: Store, settings: Settings | None = None) -> FastAPI:
    """Every route needs a token where tokens are set, except those in `access.OPEN_PATHS`."""
    app = FastAPIOffline(
        title="pqmeter",
        version=version("pqmeter"),
        docs_url=None,
        redoc_url=None,
        static_url="/docs-files",
        servers=[{"url": "."}],
        dependencies=[Depends(authorise_any)],
        responses=documented(401, 403, 503),
    )
    app.add_middleware(ReportQueue)
    app.state.pools = ThreadPools()
    app.state.store = store
    app.state.inserts = SharedInserts(store, source="http")
    app.state.settings = settings or Settings()
    answer_with_problems(app)
    # Routes are tried in order, and this one is called most by far.
    app.include_router(records.router)
    for router in (reports.router, adoption.router, runs.router):
        app.include_router(router, dependencies=[Depends(whole_changes)])
    app.include_router(signing_in.router)
    app.include_router(reference.router)
    app.include_router(operations.router)
    app.include_router(health.router)
    return app
