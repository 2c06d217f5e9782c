"""The page that describes every route."""

from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

router = APIRouter()


@router.get("/docs", include_in_schema=False)
async def reference() -> HTMLResponse:
    """FastAPI's own page has absolute links, which a proxy's prefix would break."""
    return get_swagger_ui_html(
        title="REST reference · pqmeter",
        openapi_url="openapi.json",
        swagger_js_url="docs-files/swagger-ui-bundle.js",
        swagger_css_url="docs-files/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )
