"""The report's routes, and its renderings."""

import io
import json
import re

import httpx
import numpy as np
import polars as pl
import pytest

from pqmeter_api.app import create_app
from pqmeter_api.settings import Settings
from pqmeter_lab.simulated_fleet import Fleet
from tests.analysis.timings import lognormal, timings
from tests.fleet.services import serving

FLEET = "/v1/experiments/simulated-fleet"
ODD_NAMES = ("<script>alert(1)</script>", "=1+1", "$\\frac{", "\x1b[2J")


@pytest.fixture(scope="module")
def api(shared_store):
    shared_store.insert(next(Fleet(connections=9000, clients=100).batches()))
    for seed, name in enumerate(ODD_NAMES):
        named = {"vantage": name, "client": ODD_NAMES[0], "target": np.resize(ODD_NAMES, 200)}
        labels = json.dumps({ODD_NAMES[0]: "=2"})
        shared_store.insert(
            timings(name, lognormal(seed, 200), experiment="odd", labels=labels, **named)
        )
    with (
        serving(create_app(shared_store, Settings(budget="p50=1s"))) as address,
        httpx.Client(base_url=f"http://{address}", timeout=120) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def report(api):
    return api.get(f"{FLEET}/report?by=ip_version").raise_for_status().json()


def test_experiments_are_listed_with_their_arms_fields_and_span(api):
    one = api.get(FLEET).json()
    assert one in api.get("/v1/experiments").json()
    assert (one["records"], len(one["arms"]), one["first"]) == (9000, 3, "2026-01-01T00:00:00Z")
    assert {"os", "link"} <= set(one["fields"])
    assert f'href="{FLEET[1:]}/report?format=html"' in api.get("/").text


def test_query_parameters_are_the_reports_options(api, report):
    assert report["method"]["budget"] == "p50=1000ms,p95=10%:5ms,failures=0.5pp"
    query = "where=os=linux&where=resumed=false&percentiles=50,80&seed=7&budget=p80=1ms"
    asked = api.get(f"{FLEET}/report?{query}&metric=connect&baseline=X25519SIKEp434").json()
    assert asked["method"]["filters"] == ["os=linux", "resumed=false"]
    assert (asked["seed"], asked["metric"], asked["baseline"]) == (7, "connect", "X25519SIKEp434")
    assert [each["p"] for each in asked["segments"][0]["arms"][0]["percentiles"]] == [50, 80]
    assert ",p80=1ms," in asked["method"]["budget"]


@pytest.mark.parametrize(
    ("route", "holder", "field"),
    [
        ("percentiles", "arms", "percentiles"),
        ("crossovers", "comparisons", "crossovers"),
        ("per-client", "comparisons", "per_client"),
        ("distribution", "arms", "histogram"),
    ],
)
def test_a_part_holds_the_reports_own_figures(api, report, route, holder, field):
    def figures(reply):
        return [each[field] for segment in reply["segments"] for each in segment[holder]]

    part = api.get(f"{FLEET}/{route}?by=ip_version").json()
    assert (figures(part), part["warnings"]) == (figures(report), report["warnings"])


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/experiments/absent", 404, "odd, simulated-fleet"),
        ("/v1/experiments/absent/report", 404, "odd, simulated-fleet"),
        (f"{FLEET}/report?metric=speed", 422, "'ttlb'"),
        (f"{FLEET}/report?budget=cheap", 422, "write a budget like"),
        (f"{FLEET}/report?bye=os", 422, "bye"),
        (f"{FLEET}/crossovers?by=id", 422, "more than 1,000 segments"),
    ],
)
def test_a_wrong_request_gets_problem_details(api, path, status, words):
    reply = api.get(path)
    assert reply.headers["content-type"] == "application/problem+json"
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert words in reply.json()["detail"]


def test_every_format_has_the_same_figures_and_says_simulated(api, report):
    def rendered(form):
        return api.get(f"{FLEET}/report?by=ip_version&format={form}").text

    table = pl.read_csv(io.StringIO(rendered("csv")))
    arms = [arm for segment in report["segments"] for arm in segment["arms"]]
    assert table["value"].to_list() == [each["value"] for a in arms for each in a["percentiles"]]
    assert table["simulated"].all()
    for page in map(rendered, ("text", "html")):
        assert f"{arms[0]['percentiles'][0]['value']:.1f}" in page
        assert report["answer"][0].startswith("Simulated data")
        assert report["answer"][0] in " ".join(page.split())
    assert page.count("<img") >= 5
    assert not re.search(r"(src|href)=\"(?!data:)", page)


def test_names_stay_text_in_every_format(api):
    def rendered(form):
        options = {"format": form, "by": ODD_NAMES[0], "where": f"client={ODD_NAMES[0]}"}
        return api.get("/v1/experiments/odd/report", params=options).raise_for_status().text

    for page in (rendered("html"), api.get("/").text):
        assert "&lt;script&gt;alert(1)" in page
        assert "<script" not in page
    assert "\x1b" not in rendered("text")
    cells = pl.read_csv(io.StringIO(rendered("csv")), infer_schema=False)
    assert "'=1+1" in cells["arm"]
    assert not any(column.str.starts_with("=").any() for column in cells)
