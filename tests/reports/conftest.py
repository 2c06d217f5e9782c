import uuid

import polars as pl
import pytest

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_reports.making import make_report


@pytest.fixture
def report_on(shared_store):
    """Stores batches as a new experiment, and returns its report. Arm A is the baseline."""

    def report(*batches, **given):
        name = uuid.uuid4().hex
        for each in batches:
            shared_store.insert(each.with_columns(experiment=pl.lit(name)))
        options = ReportOptions.of(**({"baseline": "A"} | given))
        return make_report(shared_store.engine, name, options)

    return report
