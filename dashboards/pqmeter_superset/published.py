"""What the store has published, read over Superset's own connection."""

import logging
import threading
import time
from typing import Any

from superset import db

from pqmeter_superset.assets import identity
from pqmeter_superset.choice import Published

# Every chart of a page asks the same at the same moment.
_FRESH_S = 2.0
_LOG = logging.getLogger(__name__)
_LOCK = threading.Lock()
_recent: dict[str, tuple[float, list[Any]]] = {}


def experiments() -> list[str]:
    return [name for (name,) in _rows("SELECT experiment FROM result_experiments ORDER BY 1")]


def segments(experiment: str) -> list[Published]:
    # In hexadecimal, no name can be read as SQL.
    own = f"WHERE experiment = unhex('{experiment.encode().hex()}')"
    rows = _rows(
        f"SELECT side, dimension, segment, '' AS series FROM result_segments {own} UNION ALL "
        f"SELECT side, dimension, segment, series FROM result_verdicts {own}"
    )
    return [Published(*row) for row in rows]


def arm_colours() -> list[tuple[str, str]]:
    return _rows("SELECT DISTINCT series, colour FROM result_arms WHERE colour != ''")


def _rows(sql: str) -> list[Any]:
    with _LOCK:
        for old in [key for key, (at, _) in _recent.items() if time.monotonic() - at > _FRESH_S]:
            del _recent[old]
        if sql not in _recent:
            rows = _query(sql)
            _recent[sql] = (time.monotonic(), rows)
        return _recent[sql][1]


def _query(sql: str) -> list[Any]:
    # This import needs the application to exist.
    from superset.models.core import Database

    try:
        store = db.session.query(Database).filter_by(uuid=identity("database", "pqmeter")).one()
        return list(store.get_df(sql).itertuples(index=False, name=None))
    except Exception as error:
        # The charts will say what is wrong with the store.
        _LOG.warning("cannot read what is published: %s", error)
        return []
