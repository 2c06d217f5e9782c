import json

import pytest


@pytest.fixture
def fleet(run):
    assert run("simulate", "--connections=6000", "--clients=200", "--experiment=f").exit_code == 0


def test_check_exits_with_3_unless_every_verdict_is_within_budget(run, fleet):
    assert run("report", "f", "--check", "--budget=p50=1s,p95=none,failures=5pp").exit_code == 0
    held = run("report", "f", "--check", "--budget=p50=1ms,failures=5pp")
    assert (held.exit_code, "over budget" in held.stdout) == (3, True)
    assert run("report", "f", "--budget=p50=1ms").exit_code == 0


def test_a_wrong_call_exits_with_2_and_lists_what_there_is(run, fleet):
    wrong = run("report", "g")
    assert (wrong.exit_code, wrong.stdout) == (2, "")
    assert "the store has: f" in wrong.stderr
    assert "simulated" in run("experiments").stdout


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_export_then_import_gives_the_same_report(run, fleet, tmp_path, form):
    def report(*flags):
        return json.loads(run("report", "f", "--by=link", "--format=json", *flags).stdout)

    other = f"--store={tmp_path / 'other'}"
    exported = run("export", "f", "--format", form).stdout_bytes
    assert run("import", "-", other, input=exported).exit_code == 0
    assert report(other) == report()


def test_allowing_undecided_exits_with_3_only_when_over_budget(run, fleet):
    doubtful = ("report", "f", "--check", "--budget=p50=none,p95=none,p99.9=1s,failures=5pp")
    assert (run(*doubtful).exit_code, run(*doubtful, "--allow-undecided").exit_code) == (3, 0)
    assert run("report", "f", "--check", "--allow-undecided", "--budget=p50=1ms").exit_code == 3


def test_text_has_the_answer_first_and_the_other_tables_on_request(run, fleet):
    brief, whole = (run("report", "f", *flags).stdout for flags in ((), ("--detail",)))
    assert brief.startswith("Simulated data. Over budget")
    assert ["Maritz-Jarrett" in each for each in (brief, whole)] == [False, True]
