"""The share of an experiment's connections that is post-quantum."""

from typing import Annotated, get_args

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from pqmeter_analysis.model.adoption import Adoption, AdoptionOptions
from pqmeter_api.problems import documented
from pqmeter_api.settings import CurrentStore
from pqmeter_reports.adoption.making import make_adoption
from pqmeter_reports.adoption.render import Format, render_adoption
from pqmeter_reports.render import MEDIA_TYPES

router = APIRouter(tags=["reports"])


class AdoptionRequest(AdoptionOptions):
    format: Format = Field("json", description="How to render the answer.")


@router.get(
    "/v1/experiments/{name}/adoption",
    response_model=Adoption,
    responses={200: {"content": {MEDIA_TYPES[form]: {} for form in get_args(Format)}}}
    | documented(404, 422),
)
def adoption(
    name: Annotated[str, Path(description="The experiment's name.", examples=["demo"])],
    options: Annotated[AdoptionRequest, Query()],
    store: CurrentStore,
) -> Response:
    """The share of connections that negotiated each group, by segment and over time."""
    body = render_adoption(make_adoption(store.engine, name, options), options.format)
    return Response(body, media_type=MEDIA_TYPES[options.format])
