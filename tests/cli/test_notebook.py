import polars as pl
import pytest

import pqmeter
from pqmeter_reports.render.frames import TABLES

TIMINGS = pl.DataFrame(
    {"kex": ["X25519", "hybrid"] * 50, "took": range(1, 101), "lap": [1, 2] * 50}
)


def test_a_frame_gives_a_report_whose_tables_are_frames():
    report = pqmeter.report(
        TIMINGS, columns={"arm": "kex", "handshake": "took"}, unit="ms", percentiles=[50]
    )
    assert pqmeter.table(report, "percentiles")["arm", "value"].rows() == [
        ("X25519", 49),
        ("hybrid", 50),
    ]
    assert all(pqmeter.table(report, name).columns[0] == "experiment" for name in TABLES)
    with pytest.raises(ValueError, match="the tables are: arms, "):
        pqmeter.table(report, "all")


def test_a_frames_unit_is_never_guessed():
    with pytest.raises(ValueError, match="unit="):
        pqmeter.report(TIMINGS, columns={"arm": "kex", "handshake": "took"})


def test_a_stored_experiment_gives_the_commands_report(run, tmp_path):
    run("simulate", "--connections=900", "--clients=60")
    printed = run("report", "simulated-fleet", "--where=resumed=true", "--format=json").stdout
    report = pqmeter.report("simulated-fleet", store=tmp_path / "store", where={"resumed": True})
    assert report == pqmeter.Report.model_validate_json(printed)
