"""The commands give the same results on a store of their own and through a server."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from pqmeter.backend import SERVER_URL_FILE
from pqmeter.main import main
from tests.fleet.services import PQMETER, Service, eventually, pqmeter
from tests.ingest.lines import line, lines


@pytest.fixture(params=["alone", "served"])
def run(request, tmp_path, monkeypatch):
    def invoke(*arguments, **options):
        return CliRunner().invoke(main, list(map(str, arguments)), **options)

    monkeypatch.setenv("PQMETER_STORE", str(tmp_path / "store"))
    if request.param == "alone":
        yield invoke
        return
    monkeypatch.setenv("PQMETER_READ_TOKEN", "reader")
    monkeypatch.setenv("PQMETER_WRITE_TOKEN", "writer")
    note = tmp_path / "store" / SERVER_URL_FILE
    with Service("serve", "--port", 0):
        eventually(note.exists)
        yield invoke
    assert not note.exists()


def test_import_export_and_the_operators_commands(run, tmp_path):
    (records := tmp_path / "records.jsonl").write_bytes(
        lines(range(2), vantage="paris") + b"\x1b[2Joops\n" + line(2)
    )
    partly = run("import", records)
    assert (partly.exit_code, partly.stdout) == (
        1,
        f"{records}: 3 records stored in test, 1 refused\n",
    )
    assert f"{records}, line 3: not JSON" in partly.stderr

    table = ["import", "-", "--experiment", "t", "--layout", "wide"]
    unclear = run(*table, input="A,B\n1,2\n")
    assert (unclear.exit_code, "add --unit" in unclear.stderr) == (1, True)
    assert run(*table, "--unit", "ms", input="A,B\n1,2\n").exit_code == 0
    assert run(*table, "--map", "arm", input="").exit_code == 2

    exported = run("export", "t").stdout_bytes
    assert [json.loads(each)["handshake_us"] for each in exported.splitlines()] == [1000, 2000]
    again = run("import", "-", input=run("export", "t", "--format", "parquet").stdout_bytes)
    assert "stored already, and count once: 2" in again.stderr
    assert run("export", "t").stdout_bytes == exported
    absent = run("export", "absent")
    assert (absent.exit_code, absent.stdout, "t, test" in absent.stderr) == (2, "", True)

    assert "\\x1b[2Joops" in run("dead-letters").stdout
    assert run("dead-letters", "--format", "raw").stdout_bytes == b"\x1b[2Joops\n"
    assert run("dead-letters", "--replay").stdout == "0 records stored, 1 still refused\n"
    state, _, count, name = run("vantages", "--quiet-after", 0).stdout.splitlines()[1].split()
    assert (state, count, name) == ("quiet", "2", "paris")


def test_runs_are_listed_and_deleted_only_after_a_yes(run):
    odd = "b' OR 1 --\x1b[2J"
    data = lines(range(3), run="a") + lines(range(3, 5), run=odd, outcome="reset") + line(5)
    run("import", "-", input=data + b"\n" + lines(range(3), experiment="other", run="a"))

    def runs(experiment="test"):
        listed = json.loads(run("runs", experiment, "--format=json").stdout)
        return [(each["run"], each["records"], each["failures"]) for each in listed]

    assert runs() == [("a", 3, 0), (odd, 2, 2), (None, 1, 0)]
    assert "\\x1b[2J" in run("runs", "test").stdout
    for answer in ("n\n", ""):
        declined = run("delete", "test", input=answer)
        assert (declined.exit_code, "its 6 records" in declined.stderr) == (1, True)
    for unknown in (["absent"], ["test", "--run=c"], ["test", "--run="]):
        assert run("delete", *unknown, "--yes").exit_code == 2
    assert run("delete", "test", "--run", odd, input="y\n").exit_code == 0
    assert (
        run("delete", "test", "--run=a", "--yes").stdout == "deleted the run a of test: 3 records\n"
    )
    assert runs() == [(None, 1, 0)]
    assert run("delete", "test", "--yes").stdout == "deleted test: 1 record\n"
    assert (run("runs", "test").exit_code, runs("other")) == (2, [("a", 3, 0)])


def test_a_command_finds_the_server_without_a_word_from_the_engine(tmp_path):
    with Service("serve", "--port", 0, "--store", tmp_path):
        eventually((tmp_path / SERVER_URL_FILE).exists)
        listed = pqmeter("vantages", "--store", tmp_path)
    assert (listed.returncode, listed.stderr) == (0, b"")


def test_an_export_can_be_piped_into_an_import_on_the_same_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PQMETER_STORE", str(tmp_path / "store"))
    assert CliRunner().invoke(main, ["import", "-"], input=lines(range(500))).exit_code == 0
    with subprocess.Popen([*PQMETER, "export", "test"], stdout=subprocess.PIPE) as export:
        copied = pqmeter("import", "-", "--experiment", "copy", stdin=export.stdout)
    assert copied.stdout == b"standard input: 500 records stored in copy, 0 refused\n"
