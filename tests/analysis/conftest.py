import polars as pl
import pytest

from bench.calibration.in_memory import report_of


@pytest.fixture
def report_on():
    """The report on some batches of records, without a store. Arm A is the baseline."""
    return lambda *batches, **given: report_of(pl.concat(batches), **given)
