"""Health checks and metrics."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pqmeter_api.models import Health
from pqmeter_api.settings import CurrentStore
from pqmeter_api.thread_pools import CurrentPools

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> Health:
    """The process answers. Needs no token."""
    return Health()


@router.get("/readyz")
async def ready(store: CurrentStore, pools: CurrentPools) -> Health:
    """The store answers too. Needs no token."""
    await pools.run("health", store.check)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> PlainTextResponse:
    """This process's Prometheus metrics."""
    return PlainTextResponse(generate_latest(), media_type=CONTENT_TYPE_LATEST)
