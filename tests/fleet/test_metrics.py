"""The results in /metrics, and the shipped alerting rules in a real Prometheus."""

import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client import generate_latest

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_deploy.kafka import free_port
from pqmeter_ingest.intake import store_lines
from pqmeter_reports.making import make_report
from pqmeter_reports.publish import live
from pqmeter_store.engine import StoreError
from tests.fleet.services import Service, eventually, get
from tests.ingest.lines import line

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "alerts.yml"
CLASSICAL, HYBRID = ARMS = ("X25519", "X25519MLKEM768")


def recent(numbers, *, ago_s=0, hybrid=None, **fields):
    """Lines of both arms, a tenth of a second apart. `hybrid` changes that arm's."""
    end = datetime.now(UTC) - timedelta(seconds=ago_s)
    made = []
    for number in numbers:
        own = dict.fromkeys(("offered_group", "negotiated_group"), ARMS[number % 2])
        own["ts"] = (end - timedelta(seconds=(numbers[-1] - number) / 10)).isoformat()
        own |= {"vantage": "oslo", "origin": "measured", **fields}
        made.append(line(number, **own | (hybrid or {} if number % 2 else {})))
    return b"\n".join(made) + b"\n"


def shown(results):
    return {
        (sample.name.removeprefix("pqmeter_"), *sample.labels.values()): sample.value
        for family in results.collect()
        for sample in family.samples
    }


@pytest.fixture
def results(store):
    return live.LiveResults(store.engine, window_s=3600, budget=DEFAULT_BUDGET, at_most=0)


def test_the_metrics_equal_the_report_on_the_window(store, results):
    failed = {"outcome": "reset", "handshake_us": None, "negotiated_group": None}
    fell_back = recent(range(800, 840), hybrid={"negotiated_group": CLASSICAL})
    for data in (
        recent(range(800), ago_s=5),
        fell_back,
        fell_back,
        recent(range(840, 1000), ago_s=90, hybrid=failed),
        recent(range(1000, 1400), ago_s=4000, hybrid=failed),
        recent(range(10), ago_s=4000, experiment="ended", vantage='a"\n}'),
        recent(range(10), ago_s=-(10**8), experiment="wrong-clock"),
        recent(range(10), experiment="log", side="server", handshake_us=None),
    ):
        store_lines(store, data, source="test")
    results.refresh()
    values, arm = shown(results), ("test", "client", HYBRID)
    assert values["window_connections", *arm] == 500
    assert values["failure_ratio", *arm] == pytest.approx(80 / 500)
    assert values["post_quantum_ratio", *arm] == pytest.approx(400 / 420)
    assert values["post_quantum_ratio", "test", "client", CLASSICAL] == 0
    assert values["post_quantum_ratio", "log", "server", HYBRID] == 1
    assert [values["verdict", *arm, each] for each in ("over_budget", "undecided")] == [1, 0]
    whole = make_report(store.engine, "test", ReportOptions(since="1h")).segments[0]
    assert values["fallback_ratio", *arm] == whole.arms[1].fallback_rate > 0
    median = whole.comparisons[0].differences[0]
    assert [
        values[f"time_added{limit}_seconds", *arm, "handshake", "50"] * 1000
        for limit in ("_low", "", "_high")
    ] == pytest.approx([median.low, median.value, median.high])
    assert ("time_added_seconds", *arm, "handshake", "99") not in values
    assert {key[1] for key in values if key[0] == "simulated"} == {"test", "log"}
    assert values["vantage_last_seen_timestamp_seconds", 'a"\n}'] > 0
    subprocess.run(["promtool", "check", "metrics"], input=generate_latest(results), check=True)

    store.engine.execute("DROP TABLE records")
    with pytest.raises(StoreError):
        results.refresh()
    after = shown(results)
    assert ("verdict", *arm, "over_budget") not in after
    assert after["results_timestamp_seconds",] == values["results_timestamp_seconds",]


def test_the_number_of_series_is_bounded_and_what_is_left_out_is_counted(
    store, results, monkeypatch
):
    for limit in ("MOST_SIDES", "MOST_ARMS", "MOST_VANTAGES"):
        monkeypatch.setattr(live, limit, 1)
    for size in (4, 9, 6):
        data = recent(range(size), experiment=f"e{size}", vantage=f"v{size}")
        store_lines(store, data, source="test")
    results.refresh()
    values = shown(results)
    assert [key[1:] for key in values if key[0] == "failure_ratio"] == [("e9", "client", CLASSICAL)]
    assert [values["results_left_out", kind] for kind in ("sides", "arms", "vantages")] == [2, 1, 2]


def test_each_rule_fires_on_its_fault_and_none_on_a_healthy_fleet():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/fleet/alerts_test.yml"], check=True)


def test_the_runbook_has_an_entry_for_each_alert_and_names_each_gauge(results):
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    [group] = yaml.safe_load(RULES.read_text())["groups"]
    assert [each["alert"] for each in group["rules"]] == re.findall(r"### (Pqmeter\w+)", runbook)
    assert [each.name for each in results.collect() if f"`{each.name}" not in runbook] == []


def test_a_real_prometheus_alerts_when_the_hybrid_arm_starts_to_fail(tmp_path):
    port, web = free_port(), f"127.0.0.1:{free_port()}"
    scrape = {"job_name": "pqmeter", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [scrape],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    # Only the wait is shortened. promtool checks the rules with their own.
    (tmp_path / "rules.yml").write_text(RULES.read_text().replace("for: 1m", "for: 1s"))
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def query(expression):
        reply = get(f"http://{web}/api/v1/query", query=expression)
        return [each["metric"] for each in reply["data"]["result"]] if reply else []

    def post(data):
        httpx.post(
            f"http://127.0.0.1:{port}/v1/records", content=data, timeout=60
        ).raise_for_status()

    flags = ["--store", tmp_path / "store", "--port", port, "--window=5m", "--refresh=1"]
    with Service("serve", *flags):
        eventually(lambda: get(f"http://127.0.0.1:{port}/readyz"))
        post(recent(range(100), ago_s=20))
        prometheus = subprocess.Popen([*command, f"--web.listen-address={web}"], cwd=tmp_path)
        try:
            eventually(lambda: query("count_over_time(pqmeter_verdict[1m]) > 3"))
            assert query("ALERTS{alertstate='firing'}") == []
            post(recent(range(100, 200), hybrid={"outcome": "reset", "handshake_us": None}))
            [alert] = eventually(lambda: query("ALERTS{alertstate='firing'}"))
        finally:
            prometheus.kill()
            prometheus.wait()
    assert (alert["alertname"], alert["arm"]) == ("PqmeterArmOverBudget", HYBRID)
