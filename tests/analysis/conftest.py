import polars as pl
import pytest

from bench.calibration import stored


@pytest.fixture(scope="module", autouse=True)
def calibration_store(shared_store):
    stored.lent_store = shared_store
    yield
    stored.lent_store = None


@pytest.fixture
def report_on():
    """The report on some batches of records. Arm A is the baseline."""
    return lambda *batches, **given: stored.report_of(pl.concat(batches), **given)
