"""The served pages, in a real browser, without typing a URL."""

import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from bench.calibration.rollouts import one_hour_pays, three_probes_fail
from pqmeter_api.app import create_app
from pqmeter_api.settings import Settings
from tests.fleet.services import serving
from tests.records import batch

TOKEN = "a-read-token"


@pytest.fixture(scope="module")
def home(shared_store):
    for name, model in (("hour", one_hour_pays), ("probes", three_probes_fail)):
        records = batch(**model(np.random.default_rng(1)).to_dict())
        system = (
            pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("ios")).otherwise(pl.lit("<b>"))
        )
        shared_store.insert(
            records.with_columns(
                experiment=pl.lit(name), os=system, negotiated_group=pl.lit("X25519")
            )
        )
    settings = Settings(read_tokens=(TOKEN,), write_tokens=("a-write-token",))
    with serving(create_app(shared_store, settings)) as address:
        yield f"http://{address}/"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser, home):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(60_000)
    page.goto(home)
    sign_in(page, TOKEN)
    yield page
    page.close()


def sign_in(page, token):
    page.get_by_label("Read token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def show(page):
    page.get_by_role("button", name="Show").click()


def test_only_the_read_token_lets_a_browser_in_and_only_to_read(browser, home, page):
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    assert TOKEN not in str(page.context.cookies())
    assert page.request.post(f"{home}v1/records", data=b"").status == 401
    stranger = browser.new_page()
    stranger.goto(f"{home}experiments/hour")
    sign_in(stranger, "a-write-token")
    expect(stranger.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_hotspot_is_one_click_away_and_so_is_the_way_back(page):
    follow(page, "hour")
    expect(page.locator(".overview")).to_be_in_viewport()
    follow(page, "hour from 2027-01-15 13:00")
    expect(page.locator(".facts")).to_contain_text("2027-01-15 13:00 to 13:59")
    follow(page, "All experiments")
    follow(page, "probes")
    follow(page, "vantage=probe-1")
    expect(page.locator(".facts")).to_contain_text("where vantage=probe-1")
    follow(page, "Remove vantage=probe-1")
    expect(page.locator(".facts")).to_contain_text("20,000 connections")


def test_the_form_splits_filters_and_explains_what_does_not_fit(page):
    follow(page, "probes")
    page.get_by_label("Split by").select_option("os")
    page.get_by_label("Filter field").select_option("vantage")
    page.get_by_label("Filter kind").select_option("is not")
    page.get_by_label("Filter value").fill("probe-1")
    page.get_by_label("Metric").select_option("ttlb")
    show(page)
    expect(page.locator(".answer")).to_contain_text("choose with “Metric” from: handshake")
    page.get_by_label("Metric").select_option("handshake")
    page.get_by_label("Budget").fill("p50=1s,p95=none,failures=100pp")
    show(page)
    expect(page.locator(".answer").first).to_contain_text("Within budget")
    expect(page.locator(".facts")).to_contain_text("where vantage!=probe-1")
    expect(page.get_by_role("link", name="os=<b>")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    follow(page, "Adoption")
    expect(page.get_by_role("heading", name="Adoption in probes")).to_be_visible()
    follow(page, "Runs")
    follow(page, "no run named")
    expect(page.locator(".facts")).to_contain_text("where run=null")


def test_an_error_in_a_browser_is_a_page(page, home):
    assert page.goto(f"{home}v1/experiments/nope/report").status == 404
    expect(page.locator(".answer")).to_contain_text('No experiment is named "nope"')
    follow(page, "All experiments")
    expect(page.get_by_role("link", name="probes")).to_be_visible()
