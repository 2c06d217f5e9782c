import uuid

import polars as pl
import pytest

from pqmeter_ingest.files.importer import import_file
from pqmeter_ingest.files.options import ImportOptions
from pqmeter_store.pages import record_pages


@pytest.fixture
def experiment():
    return uuid.uuid4().hex


@pytest.fixture
def load(shared_store, tmp_path, experiment):
    """Imports content into this test's experiment. Gives the result and all of its records."""

    def run(content, **options):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        stated = ImportOptions(**{"experiment": experiment} | options)
        imported = import_file(shared_store, path, stated, source=experiment)
        return imported, pl.concat(record_pages(shared_store.engine, stated.experiment))

    return run
