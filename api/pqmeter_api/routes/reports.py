"""Experiments and their reports."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_api import parts
from pqmeter_api.problems import documented
from pqmeter_api.reporting import CurrentReporter
from pqmeter_api.routes import pages
from pqmeter_api.settings import CurrentStore
from pqmeter_reports.gate import Gate, lets_through
from pqmeter_reports.render import MEDIA_TYPES, ReportFormat, render
from pqmeter_store.experiments import list_experiments

router = APIRouter(tags=["reports"])
router.include_router(pages.router)

_EXPERIMENT = "/v1/experiments/{name}"
_PROBLEMS = documented(404, 422)


class ReportRequest(ReportOptions):
    format: ReportFormat = Field("json", description="How to render the report.")
    allow_undecided: bool = Field(False, description="With `format=junit`: skip undecided tests.")
    detail: bool = Field(False, description="With `format=text`: show every table.")


class VerdictRequest(ReportOptions):
    check: bool = Field(False, description="Answer 412 unless every verdict is within budget.")
    allow_undecided: bool = Field(False, description="With `check`: 412 only if over budget.")


Name = Annotated[str, Path(description="The experiment's name.", examples=["demo"])]
Options = Annotated[ReportOptions, Query()]


@router.get("/v1/experiments")
def experiments(
    store: CurrentStore,
    fields: Annotated[bool, Query(description="False leaves them out, which is quicker.")] = True,
) -> list[Experiment]:
    """Every experiment, with its arms, counts, fields and time span."""
    return list_experiments(store.engine, with_fields=fields)


@router.get(_EXPERIMENT, responses=_PROBLEMS)
def experiment(name: Name, store: CurrentStore) -> Experiment:
    """One experiment, with its arms, counts, fields and time span."""
    return list_experiments(store.engine, name)[0]


@router.get(
    f"{_EXPERIMENT}/report",
    response_model=Report,
    responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}, **_PROBLEMS},
)
def report(
    name: Name,
    options: Annotated[ReportRequest, Query()],
    make: CurrentReporter,
) -> Response:
    """What each arm costs against the baseline, and whether that is within the budget."""
    body = render(
        make(name, options),
        options.format,
        detail=options.detail,
        allow_undecided=options.allow_undecided,
    )
    return Response(body, media_type=MEDIA_TYPES[options.format])


@router.get(
    f"{_EXPERIMENT}/verdict",
    responses={412: {"model": Gate, "description": "With `check`: it does not pass."}, **_PROBLEMS},
)
def verdict(
    name: Name, options: Annotated[VerdictRequest, Query()], make: CurrentReporter, reply: Response
) -> Gate:
    """Whether it can ship: the worst decision, the answer in words, and each verdict."""
    gate = Gate.of(make(name, options))
    if options.check and not lets_through(gate.decision, allow_undecided=options.allow_undecided):
        reply.status_code = 412
    return gate


@router.get(f"{_EXPERIMENT}/percentiles", responses=_PROBLEMS)
def percentiles(name: Name, options: Options, make: CurrentReporter) -> parts.Percentiles:
    """The part of the report with each arm's percentiles, and their differences."""
    return parts.Percentiles.of(make(name, options))


@router.get(f"{_EXPERIMENT}/crossovers", responses=_PROBLEMS)
def crossovers(name: Name, options: Options, make: CurrentReporter) -> parts.Crossovers:
    """The part of the report with the percentiles above which the other arm is faster."""
    return parts.Crossovers.of(make(name, options))


@router.get(f"{_EXPERIMENT}/per-client", responses=_PROBLEMS)
def per_client(name: Name, options: Options, make: CurrentReporter) -> parts.PerClients:
    """The part of the report with the per-client minimum-latency differences, and the paths."""
    return parts.PerClients.of(make(name, options))


@router.get(f"{_EXPERIMENT}/distribution", responses=_PROBLEMS)
def distribution(name: Name, options: Options, make: CurrentReporter) -> parts.Distributions:
    """The part of the report with each arm's distribution curve and histogram."""
    return parts.Distributions.of(make(name, options))
