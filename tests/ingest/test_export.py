import csv
import io
import random
import uuid

import polars as pl
import pytest

from pqmeter_analysis.model.errors import UnknownExperimentError
from pqmeter_ingest.export import encode_records
from pqmeter_ingest.files.importer import import_file
from pqmeter_ingest.files.options import ImportOptions
from pqmeter_ingest.intake import store_lines
from pqmeter_ingest.parse import parse_lines
from pqmeter_store.pages import record_pages
from tests.ingest.lines import line

TEXTS = ["=1+1", "'quoted", "", " padded ", "NA", 'a,"b"\r\nc\\N\t/', "日本語\u2028\0", "-", "#"]


def awkward_lines(experiment):
    rng = random.Random(1)
    return b"\n".join(
        line(
            number,
            id=str(uuid.UUID(int=rng.getrandbits(128))),
            experiment=experiment,
            arm=text or "A",
            error=text,
            client=text,
            labels={"note": text, text or "empty": "x"} if number % 3 else {},
            handshake_us=rng.randrange(10**13) / 1000,
            connect_us=1.001,
            sample_rate=rng.choice([1, 0.1, 1e-7]),
            resumed=rng.choice([True, False, None]),
            asn=2**32 - 1,
            **({} if number % 4 else {"ts": None}),
        )
        for number, text in enumerate(TEXTS * 3)
    )


def exported(store, experiment, export_format):
    return b"".join(encode_records(record_pages(store.engine, experiment, rows=10), export_format))


@pytest.mark.parametrize("export_format", ["jsonl", "csv", "parquet"])
def test_export_then_import_gives_the_same_rows(shared_store, experiment, tmp_path, export_format):
    data = awkward_lines(experiment)
    for _ in range(2):
        assert store_lines(shared_store, data, source="test").rejected == 0
    (path := tmp_path / "export").write_bytes(exported(shared_store, experiment, export_format))
    copy = ImportOptions(experiment=f"{experiment}-copy")
    receipt = import_file(shared_store, path, copy, source="export").receipt
    assert (receipt.accepted, receipt.refusals) == (27, ())

    sent = parse_lines(data, source="test").records.sort("id").drop("experiment", "labels")
    original, copied = (
        pl.concat(record_pages(shared_store.engine, name)).drop("experiment")
        for name in (experiment, copy.experiment)
    )
    assert copied.rows() == original.rows()
    assert original.drop("labels").rows() == sent.rows()


def test_no_cell_of_a_csv_export_is_a_formula(shared_store, experiment):
    store_lines(shared_store, awkward_lines(experiment), source="test")
    text = io.StringIO(exported(shared_store, experiment, "csv").decode(), newline="")
    cells = [cell for row in csv.reader(text) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r"))]


def test_an_unknown_experiment_is_refused_before_any_output(shared_store):
    with pytest.raises(UnknownExperimentError):
        record_pages(shared_store.engine, "absent")
