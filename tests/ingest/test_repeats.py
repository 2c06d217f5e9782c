"""A file that is imported again, whole or in part, and files that only look alike."""

import json
import re

import numpy as np
import polars as pl
import pytest

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.files.resemblance import are_alike
from pqmeter_ingest.pseudonyms import keyed_with, pseudonym
from pqmeter_store.deletion import delete_records
from pqmeter_store.pages import record_pages
from tests.ingest.lines import case, line


def rows(count, *, seed=0, digits=2):
    rng = np.random.default_rng(seed)
    times = rng.lognormal(3, 0.15, count).round(digits)
    return [f"{'AB'[n % 2]},{ms},192.0.2.{n % 50}\n" for n, ms in enumerate(times)]


def table(rows):
    return "arm,handshake_ms,client\n" + "".join(rows)


@pytest.mark.parametrize("digits", [0, 3])
def test_a_file_that_has_grown_adds_only_its_new_rows(load, digits):
    all_rows = rows(1200, digits=digits)
    sizes = [load(table(all_rows[:count]))[1].height for count in (1000, 1100, 1100, 900, 1200)]
    assert sizes == [1000, 1100, 1100, 1100, 1200]
    expected = [float(row.split(",")[1]) * 1000 for row in all_rows]
    assert load(table(all_rows))[1]["handshake_us"].to_list() == pytest.approx(expected)


FIRST = rows(1000)
REPEATS = {
    "a cell corrected": table([*FIRST[:500], "A,99.99,192.0.2.0\n", *FIRST[501:]]),
    "a row removed": table(FIRST[:3] + FIRST[4:]),
    "sorted": table(sorted(FIRST)),
    "new rows on top": table(rows(100, seed=1) + FIRST),
    "a later window": table(FIRST[900:] + rows(900, seed=1)),
    "another unit": table(FIRST).replace("_ms", "_us"),
    "a column renamed": table(FIRST).replace("client", "user"),
}


@pytest.mark.parametrize("change", REPEATS)
def test_any_other_repetition_is_refused_with_the_command_that_removes_the_first(
    load, shared_store, experiment, change
):
    load(table(rows(300, seed=2)))
    load(table(FIRST))
    with pytest.raises(FileError, match=f"pqmeter delete {experiment} --import") as refusal:
        load(REPEATS[change])
    [name] = re.findall(r"--import (\S+)", str(refusal.value))
    assert delete_records(shared_store.engine, experiment, imported=name).records == 1000
    assert load(REPEATS[change])[1].height == 300 + REPEATS[change].count("\n") - 1


def test_a_small_file_with_one_cell_corrected_is_refused(load):
    content = "arm,handshake_ms\nA,20.5\nB,23.5\nA,21.5\nB,24.5\nA,22.5\nB,255\n"
    load(content)
    with pytest.raises(FileError, match="--import"):
        load(content.replace("255", "25.5"))


def test_a_file_whose_bad_row_was_mended_is_refused(load):
    assert load(table([*FIRST[:9], "A,oops,x\n", *FIRST[10:]]))[0].receipt.rejected == 1
    with pytest.raises(FileError, match="--import"):
        load(table(FIRST))


def test_two_files_joined_into_one_are_refused(load):
    load(table(FIRST))
    load(table(other := rows(200, seed=1)))
    with pytest.raises(FileError, match="--import"):
        load(table(FIRST + other))


def test_the_same_timings_count_again_where_set_says_that_they_are_others(load):
    load(table(FIRST), set=("os=ios",))
    imported, records = load(table(FIRST), set=("os=android",))
    assert records.height == 2000 and "another os" in " ".join(imported.notes)
    assert load(table(FIRST), set=("run=again",))[1].height == 3000


def test_two_clients_with_one_equal_timing_both_count(load):
    load(table(["A,20,alice\n"]))
    assert load(table(["A,20,bob\n"]))[1].height == 2


def timings(values):
    ns = (np.asarray(values) * 1e6).round().astype(np.int64)
    arms = np.arange(len(ns)) % 2
    return pl.DataFrame({"arm_code": arms, "ns": ns, "time_us": None, "since_start_ns": 0})


@pytest.mark.parametrize("digits", [0, 1, 3])
@pytest.mark.parametrize("shape", ["independent", "sorted", "drifting", "crowded"])
def test_unrelated_files_are_not_taken_for_repetitions(digits, shape):
    rng = np.random.default_rng(digits)

    def measured(count):
        values = rng.lognormal(3, 0.02 if shape == "crowded" else 0.15, count)
        if shape == "drifting":
            values = 20 + np.convolve(rng.normal(size=count + 29), np.ones(30) / 6, "valid")
        if shape == "sorted":  # each arm by itself
            values = np.sort(values.reshape(-1, 2), axis=0).ravel()
        return timings(values.round(digits))

    sizes = [30, 100, 1000, 5000] * 25
    assert sum(are_alike(measured(size), measured(size), among=1) for size in sizes) <= 1


def as_an_older_release_stored_it(shared_store, records):
    """Under another prefix than the ids have now."""
    ids = [f"0ddc0de0-0000-8000-8000-{place:012}" for place in range(records.height)]
    shared_store.insert(records.with_columns(id=pl.Series(ids)))


def test_a_file_that_an_older_release_hashed_without_a_key_counts_once(
    load, shared_store, experiment
):
    _, records = load(table(FIRST), experiment="model")
    with keyed_with(b""):
        keyless = pl.Series([pseudonym(row.split(",")[2].strip()) for row in FIRST])
    assert not set(keyless) & set(records["client"])
    older = records.with_columns(client=keyless, experiment=pl.lit(experiment))
    as_an_older_release_stored_it(shared_store, older)
    assert load(table(FIRST))[1].height == 1000
    assert load(table(FIRST + rows(100, seed=1)))[1].height == 1100


def test_a_file_that_an_older_release_misread_is_refused(load, shared_store, experiment):
    _, records = load(case("curl-columns.csv"), experiment="curl-model")
    from_start = (pl.col("dns_us") + pl.col("connect_us") + pl.col("handshake_us")).fill_null(0)
    older = records.with_columns(handshake_us=from_start, experiment=pl.lit(experiment))
    as_an_older_release_stored_it(shared_store, older)
    with pytest.raises(FileError, match="--import 0ddc0de0-0000"):
        load(case("curl-columns.csv"))


def test_a_taps_connections_count_once_under_any_ids(load, shared_store, experiment):
    def tapped(first_id, count):
        records = [
            json.loads(line(n, side="server", client_hello_bytes=1500)) for n in range(count)
        ]
        ids = (json.loads(line(first_id + n))["id"] for n in range(count))
        return "".join(json.dumps(r | {"id": i}) + "\n" for r, i in zip(records, ids, strict=True))

    load(tapped(100, 5))
    load(tapped(200, 7))
    assert pl.concat(record_pages(shared_store.engine, experiment)).height == 7
