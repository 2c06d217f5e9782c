"""How the service is set up, and how a route gets at it."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_store.recovery import finish_changes
from pqmeter_store.store import Store


@dataclass(frozen=True, kw_only=True)
class Settings:
    budget: str = DEFAULT_BUDGET
    read_tokens: tuple[str, ...] = field(default=(), repr=False)
    write_tokens: tuple[str, ...] = field(default=(), repr=False)
    admin_tokens: tuple[str, ...] = field(default=(), repr=False)
    loopback_names_only: bool = False
    """Whether a request that needs no token must name a loopback host."""


# These are async so that they need none of the threads that slow reports may hold.
async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


CurrentStore = Annotated[Store, Depends(_store)]
CurrentSettings = Annotated[Settings, Depends(_settings)]


def whole_changes(store: CurrentStore) -> None:
    """Another process may have been killed in the middle of an import or a deletion."""
    finish_changes(store.engine)
