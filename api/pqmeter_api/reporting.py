"""Makes a request's report, and gives it up when the client leaves."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_api.settings import CurrentSettings, CurrentStore
from pqmeter_reports.making import make_report
from pqmeter_store.cancelling import CancellableEngine, CancelledError

Reporter = Callable[[str, ReportOptions], Report]


async def _reporter(
    request: Request, store: CurrentStore, settings: CurrentSettings
) -> AsyncIterator[Reporter]:
    engine = CancellableEngine(store.engine)

    def report(experiment: str, options: ReportOptions) -> Report:
        options = options.model_copy(update={"budget": options.budget or settings.budget})
        try:
            return make_report(engine, experiment, options, checkpoint=engine.checkpoint)
        except CancelledError:
            raise HTTPException(408, "the client left before its report was ready") from None

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        await asyncio.to_thread(engine.cancel)

    watching = asyncio.create_task(watch())
    try:
        yield report
    finally:
        watching.cancel()


# The watch ends with the route's function, since a finished reply also counts as a disconnect.
CurrentReporter = Annotated[Reporter, Depends(_reporter, scope="function")]
