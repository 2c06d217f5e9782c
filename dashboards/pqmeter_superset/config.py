"""Superset's settings."""

import logging
import os
from pathlib import Path
from typing import Any

from superset.config import THEME_DEFAULT as _THEME
from superset.utils.log import AbstractEventLogger

from pqmeter_superset.assets import menu
from pqmeter_superset.home import secret_key_file

_HOME = Path(os.environ["SUPERSET_HOME"])


class _NoEvents(AbstractEventLogger):  # type: ignore[misc]
    """The default writes to SQLite for every request, so charts would load one after another."""

    def log(self, *arguments: object, **options: object) -> None:
        pass


def _with_our_menu(page: dict[str, Any]) -> dict[str, Any]:
    """Puts a link to each dashboard first in the menu, for those who are logged in."""
    bar = page["menu_data"]
    ours = {"name": "pqmeter", "label": "pqmeter", "childs": menu()}
    return {"menu_data": bar | {"menu": [ours, *bar["menu"]]}} if bar["menu"] else {}


COMMON_BOOTSTRAP_OVERRIDES_FUNC = _with_our_menu
EVENT_LOGGER = _NoEvents()
SECRET_KEY = secret_key_file(_HOME).read_text().strip()
SQLALCHEMY_DATABASE_URI = f"sqlite:///{_HOME / 'superset.db'}?check_same_thread=false&timeout=60"
LOG_LEVEL = logging.WARNING

# A page may load nothing from any other host. The default allows a tracking pixel and map tiles.
TALISMAN_CONFIG = {
    "content_security_policy": {
        "base-uri": ["'self'"],
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "worker-src": ["'self'", "blob:"],
        "object-src": "'none'",
        "style-src": ["'self'", "'unsafe-inline'"],
        "script-src": ["'self'", "'strict-dynamic'"],
    },
    "content_security_policy_nonce_in": ["script-src"],
    "force_https": False,
    "session_cookie_secure": False,
}

# There are no records behind a chart to drill to, and each chart would ask about it.
FEATURE_FLAGS = {"DRILL_BY": False, "DRILL_TO_DETAIL": False}

# Results are cheap to read, and a cache would show two refreshes side by side.
DATA_CACHE_CONFIG = {"CACHE_TYPE": "NullCache", "CACHE_NO_NULL_WARNING": True}
RATELIMIT_STORAGE_URI = "memory://"
# Compressing megabytes of scripts for each visitor takes longer than sending them nearby.
COMPRESS_REGISTER = False

# Paul Tol's muted palette, for series that are not arms. It shares no colour with the arms'.
EXTRA_CATEGORICAL_COLOR_SCHEMES = [
    {
        "id": "tolMuted",
        "label": "Tol muted (colour-blind safe)",
        "isDefault": True,
        "colors": [
            *("#332288", "#88CCEE", "#882255", "#DDCC77", "#117733"),
            *("#CC6677", "#44AA99", "#999933", "#AA4499"),
        ],
    }
]
# Animation competes with drawing the charts for the browser's one thread.
_STILL = {
    "echartsOptionsOverrides": {"animation": False},
    "brandSpinnerSvg": (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 70 40" fill="#BBBBBB">'
        '<circle cx="15" cy="20" r="5"/><circle cx="35" cy="20" r="5"/>'
        '<circle cx="55" cy="20" r="5"/></svg>'
    ),
}
THEME_DEFAULT = _THEME | {"token": _THEME["token"] | _STILL}
# The baseline is nearly black.
THEME_DARK = None
