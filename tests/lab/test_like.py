"""`pqmeter lab --like`, and weights on links."""

import io
import json
import random
import tomllib
from collections import Counter

import polars as pl
import pytest

from pqmeter_lab.keys import ScenarioError
from pqmeter_lab.measured_paths import measured_paths
from pqmeter_lab.scenario import load_scenario
from tests.lab.running import exported, measured, pqmeter
from tests.records import new_id

USERS = """
    count = 40
    seed = 3
    [links.near]
    weight = "70%"
    rtt = "10ms"
    rate = "2mbit"
    [links.far]
    weight = "30%"
    rtt = "80ms"
    rate = "800kbit"
"""


def test_weights_share_out_the_connections(scenario_file):
    file = scenario_file("""
        count = 100
        links.a = { weight = 1, rtt = "1ms" }
        links.b = { weight = 3, rtt = "2ms", clients = 3 }
        links.c = { weight = 6, rtt = "3ms" }
    """)
    counts = Counter()
    for client in load_scenario(file).clients:
        counts[client.labels["link"]] += client.count
    assert counts == {"a": 50, "b": 150, "c": 300}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("links = { a.weight = 1, b = {} }", "links.b has no weight"),
        ("links.a = { weight = 1, count = 5 }", "both a weight and a count"),
        ("links.a.weight = 0", "above 0"),
        ("links.a.weight = -1", "must be a number"),
    ],
)
def test_a_wrong_weight_is_refused(text, advice, scenario_file):
    with pytest.raises(ScenarioError, match=advice):
        load_scenario(scenario_file(text))


def added(*words):
    arms = ("--arm=X25519", "--arm=held-out=X25519,chain=ML-DSA-44")
    report = json.loads(
        pqmeter("lab", *words, *arms, "--percentiles=50,90", "--format=json").stdout
    )
    return report["segments"][0]["comparisons"][0]["differences"]


def test_a_held_out_arm_s_cost_is_predicted_from_a_lab_experiment(scenario_file):
    file = scenario_file(USERS)
    pqmeter("lab", file, "--experiment=users", "--count=10")
    predicted, true = added("--like=users", "--count=40"), added(file, "--experiment=truth")
    shares = Counter(record["labels"]["rate"] for record in exported("like-users"))
    assert shares["2mbit"] / shares.total() == pytest.approx(0.7, abs=0.02)
    # The chain's 9 kB take 40 ms on the near link, and over twice that on the far one.
    assert true[1]["value"] > 2 * true[0]["value"] > 20
    for guess, truth in zip(predicted, true, strict=True):
        low, high = (guess[end] or guess["value"] for end in ("low", "high"))
        is_inside = low <= truth["value"] <= high
        assert is_inside or guess["value"] == pytest.approx(truth["value"], rel=0.1)


def drawn(experiment):
    text = pqmeter("lab", "--like", experiment, "--show").stdout
    links = tomllib.loads(text)["links"].values()
    return text, [
        {key: float(link[key].rstrip("%ms")) for key in ("weight", "rtt", "loss")} for link in links
    ]


def test_a_link_s_loss_is_recovered_from_either_side_s_retransmissions(scenario_file):
    link = 'link = { rtt = "30ms", loss = "4%" }'
    records = measured(
        load_scenario(scenario_file(f'side = "server"\nclients = 16\ncount = 20\n{link}'))
    )
    for side in ("client", "server"):
        own = [each | {"labels": "{}"} for each in records if each["side"] == side]
        pl.DataFrame(own, infer_schema_length=None).write_parquet(exporting := io.BytesIO())
        links = measured_paths("lossy", [exporting.getvalue()]).links
        # About 100 retransmissions, so the standard error is a tenth of the value.
        assert sum(link.share * link.loss for link in links) == pytest.approx(0.04, rel=0.4), side


def import_simulated(tmp_path, fields):
    base = {"v": 1, "ts": "2026-01-01T00:00:00Z", "experiment": "users", "origin": "simulated"}
    base |= {"arm": "X25519", "side": "server", "outcome": "ok", "handshake_us": 1000}
    lines = (json.dumps(base | {"id": new_id()} | each) + "\n" for each in fields)
    (tmp_path / "users.jsonl").write_text("".join(lines))
    pqmeter("import", str(tmp_path / "users.jsonl"))


def test_simulated_users_get_few_links_with_their_percentiles_and_stated_assumptions(tmp_path):
    chance = random.Random(1)
    rtts = sorted(chance.lognormvariate(3.7, 0.9) for _ in range(5000))
    import_simulated(tmp_path, [*({"rtt_us": 1000 * rtt} for rtt in rtts), {}])
    text, links = drawn("users")
    spread = [link["rtt"] for link in links for _ in range(round(50 * link["weight"]))]
    assert (10 <= len(links) <= 20, len(spread)) == (True, 5000)
    for rank in (500, 2500, 4500):
        assert spread[rank] == pytest.approx(rtts[rank], rel=0.15)
    for words in ("5,000 simulated", "1 more", "a rate of 20mbit", "Assumed: no loss"):
        assert words in text
    (file := tmp_path / "saved.toml").write_text(text)
    assert len(load_scenario(str(file)).clients) == len(links)
    said = pqmeter("lab", "--like=users", "--rate=1mbit", "--estimate").stdout
    assert "the rate that you gave" in said and "20mbit" not in said


def test_a_sampled_record_stands_for_those_that_were_left_out(tmp_path):
    import_simulated(tmp_path, [{"rtt_us": 1e4}] * 10 + [{"rtt_us": 1e5, "sample_rate": 0.25}] * 10)
    assert [(link["rtt"], link["weight"]) for link in drawn("users")[1]] == [(10, 20), (100, 80)]


def test_a_tiny_round_trip_is_not_rounded_to_nothing(tmp_path):
    import_simulated(tmp_path, [{"rtt_us": 31}])
    text = drawn("users")[0]
    assert "a round trip of 0.031 ms" in text and "[links.31us]" in text


def test_what_cannot_be_imitated_is_refused(tmp_path):
    import_simulated(tmp_path, [{}, {"experiment": "timed", "rtt_us": 1e4}])
    for flags, advice in [
        ("--like users", "has a round trip"),
        ("--like nobody", "timed"),
        ("--like timed --rtt 1ms", "leave out --rtt"),
        ("--like timed --experiment timed", "name another --experiment"),
    ]:
        assert advice in pqmeter("lab", *flags.split(), status=2).stderr
