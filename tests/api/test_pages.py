"""The served pages, in a real browser, behind a TLS proxy and below its prefix."""

import re
import shutil
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from bench.calibration.rollouts import one_hour_pays, three_probes_fail
from pqmeter_api.app import create_app
from pqmeter_api.settings import Settings
from tests.api.proxy import behind_proxy
from tests.fleet.services import serving
from tests.records import batch

TOKEN = "a-read-token"
BUDGET = "p50=11%:5ms,p95=10%:5ms,failures=0.5pp"
_CUT_OFF = """[...document.querySelectorAll('html, .tables > div, input')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"""
SCREENS = {"desk": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 844}}


@pytest.fixture(scope="module")
def home(shared_store, tmp_path_factory):
    for name, model in (("hour", one_hour_pays), ("probes", three_probes_fail)):
        records = batch(**model(np.random.default_rng(1)).to_dict())
        place = pl.int_range(pl.len()) // 2
        shared_store.insert(
            records.with_columns(
                experiment=pl.lit(name),
                os=pl.lit(pl.Series(["android", "ios", "<b>"])).gather(place % 3),
                asn=(64500 + place % 2).cast(pl.UInt32),
                negotiated_group=pl.lit("X25519"),
            )
        )
    settings = Settings(read_tokens=(TOKEN,), write_tokens=("a-write-token",), budget=BUDGET)
    with (
        serving(create_app(shared_store, settings)) as address,
        behind_proxy(address, tmp_path_factory.mktemp("proxy")) as url,
    ):
        yield url


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def stranger(browser):
    page = browser.new_page(viewport=SCREENS["desk"], ignore_https_errors=True)
    page.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    yield page
    page.close()


@pytest.fixture
def page(stranger, home):
    stranger.goto(f"{home}login")
    sign_in(stranger, TOKEN)
    return stranger


def sign_in(page, token):
    page.get_by_label("Read token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def show(page, **entries):
    """Fills the form's controls, by the first word of their labels."""
    if page.locator("details[open] form").count() == 0:
        page.get_by_text("Filter, split").click()
    for word, value in entries.items():
        control = page.locator("label", has_text=re.compile(rf"^{word}")).locator("select, input")
        is_list = control.evaluate("control => control.tagName") == "SELECT"
        (control.select_option if is_list else control.fill)(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Show").click()


def offered(page, name):
    options = page.locator(f"select[name={name}] option")
    return options.evaluate_all("options => options.map(option => option.value).filter(Boolean)")


def come_from_another_site(page, url):
    page.route(
        "http://chat.localhost/",
        lambda route: route.fulfill(
            content_type="text/html", body=f'<a href="{url}">Look at this</a>'
        ),
    )
    page.goto("http://chat.localhost/")
    follow(page, "Look at this")


def test_a_link_from_another_site_leads_to_its_report_before_and_after_signing_in(stranger, home):
    link = f"{home}experiments/probes?where=os%3Dios&since=2020-01-01"
    come_from_another_site(stranger, link)
    expect(stranger.get_by_role("alert")).to_have_count(0)
    sign_in(stranger, "a-write-token")
    expect(stranger.get_by_role("alert")).to_contain_text("not this server's read token")
    sign_in(stranger, TOKEN)
    expect(stranger).to_have_url(link)
    come_from_another_site(stranger, link)
    expect(stranger.locator(".facts")).to_contain_text("os=ios")
    stranger.get_by_role("button", name="Sign out").click()
    expect(stranger.get_by_role("heading", name="Sign in")).to_be_visible()
    assert stranger.goto(link).status == 401


def test_the_cookie_only_reads_and_stays_below_the_prefix(home, page):
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert (cookie["path"], cookie["secure"], TOKEN in cookie["value"]) == ("/team/pq", True, False)
    assert page.request.post(f"{home}v1/records", data=b"").status == 401
    follow(page, "REST reference")
    expect(page.get_by_text("/v1/experiments").first).to_be_visible()


@pytest.mark.parametrize("wanted", ["//other.localhost/", "https://other.localhost/", "/\\other"])
def test_signing_in_leads_to_no_other_host(home, page, wanted):
    page.goto(f"{home}login?{urlencode({'next': wanted})}")
    assert page.url.startswith(home)


def test_a_hotspot_is_one_click_away_and_so_is_the_way_back(page):
    follow(page, "hour")
    expect(page.locator(".overview")).to_be_in_viewport()
    follow(page, "13:00")
    expect(page.locator(".facts")).to_contain_text("2027-01-15 13:00 to 13:59")
    follow(page, "All experiments")
    follow(page, "probes")
    follow(page, "probe-1")
    expect(page.locator(".facts")).to_contain_text("where vantage=probe-1")
    follow(page, "Remove vantage=probe-1")
    expect(page.locator(".facts")).to_contain_text("20,000 connections")


def test_the_form_offers_the_real_values_and_only_what_works(page):
    follow(page, "probes")
    assert {"os=android", "os=<b>", "asn=64500", "vantage=probe-1"} <= {*offered(page, "filter")}
    assert {"os", "vantage"} <= {*offered(page, "by")} - {"negotiated_group", "arm"}
    assert "negotiated_group" not in offered(page, "by")
    assert offered(page, "metric") == []
    expect(page.locator("input[name=budget]")).to_have_attribute("placeholder", BUDGET)
    show(page, Budget="fast", Or="asn=AS64500", Split="os")
    expect(page.locator(".answer")).to_contain_text('cannot read "fast"')
    show(page, Budget="p50=1s,p95=none,failures=100pp", Add="vantage=probe-1", Those="left out")
    expect(page.locator(".facts")).to_contain_text("asn=AS64500, and vantage!=probe-1")
    expect(page.locator(".overview").get_by_role("link", name="<b>")).to_be_visible()


def test_choices_are_worded_with_or_and_follow_from_page_to_page(page):
    follow(page, "probes")
    show(page, Add="os=android")
    show(page, Add="os=ios", Budget="p50=1s")
    expect(page.locator(".chosen")).to_contain_text("os is android or ios")
    with page.expect_download() as started:
        follow(page, "CSV")
    assert started.value.suggested_filename.startswith("probes")
    follow(page, "Adoption")
    show(page, Split="os")
    expect(page.locator("table").get_by_text("os=ios")).to_be_visible()
    assert "<b>" not in page.locator(".tables").inner_text()
    follow(page, "Runs")
    follow(page, "no run named")
    expect(page.locator(".facts")).to_contain_text("os=android or ios, and run=null")
    expect(page.locator(".chosen")).to_contain_text("Budget: p50=1s")


@pytest.mark.parametrize("screen", SCREENS)
def test_the_answer_comes_first_and_nothing_is_cut_off(page, home, screen):
    page.set_viewport_size(SCREENS[screen])
    for path in ("experiments/probes?by=os", "experiments/probes/adoption?by=os"):
        page.goto(home + path)
        expect(page.locator(".answer").first).to_be_in_viewport(ratio=1)
        page.get_by_text("Filter, split").click()
        assert page.evaluate(_CUT_OFF) == []
    for path in ("", "experiments/probes/runs"):
        page.goto(home + path)
        assert page.evaluate(_CUT_OFF) == []


def test_an_error_in_a_browser_is_a_page(page, home):
    assert page.goto(f"{home}v1/experiments/nope/report").status == 404
    expect(page.locator(".answer")).to_contain_text('No experiment is named "nope"')
    follow(page, "All experiments")
    expect(page.get_by_role("link", name="probes")).to_be_visible()
