import gc
import gzip
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner

from pqmeter.main import main
from pqmeter_api import reporting
from pqmeter_api.access import OPEN_PATHS
from pqmeter_api.app import create_app
from pqmeter_api.bodies import MAX_RECORDS_BYTES, MAX_RECORDS_LINES
from pqmeter_api.report_queue import CONCURRENT_REPORTS, ReportQueue
from pqmeter_api.settings import Settings
from pqmeter_store.engine import StoreError
from tests.fleet.services import eventually, serving
from tests.ingest.lines import line, lines, stored
from tests.records import batch


@pytest.fixture
def api(store, request):
    settings = getattr(request, "param", Settings(loopback_names_only=True))
    with (
        serving(create_app(store, settings)) as address,
        httpx.Client(base_url=f"http://{address}", timeout=60) as client,
    ):
        yield client


def test_posted_records_are_counted_and_bad_lines_listed(api, store):
    body = gzip.compress(lines(range(3), vantage="paris") + b"oops\xff\n")
    receipt = api.post("/v1/records", content=body, headers={"Content-Encoding": "gzip"}).json()
    assert (receipt["accepted"], receipt["rejected"], receipt["refusals"][0]["line"]) == (3, 1, 4)
    assert stored(store).height == 3
    [letter] = api.get("/v1/dead-letters").json()["dead_letters"]
    assert (letter["source"], letter["text"], letter["data_base64"]) == (
        "http",
        "oops�",
        "b29wc/8=",
    )
    assert api.post("/v1/dead-letters/replay").json()["rejected"] == 1
    for quiet_after_s, quiet in ((3600, False), (0, True)):
        [seen] = api.get("/v1/vantages", params={"quiet_after_s": quiet_after_s}).json()
        assert (seen["vantage"], seen["records"], seen["quiet"]) == ("paris", 3, quiet)
    metrics = api.get("/metrics").text
    for name in ("records_stored_total", "records_refused_total", "report_seconds_count"):
        assert f"\npqmeter_{name} " in metrics


def test_bodies_past_a_limit_or_damaged_are_refused_whole(api, store):
    good = line(1) + b"\n"
    for body, status in [
        (good + b" " * MAX_RECORDS_BYTES, 413),
        (iter([good, b" " * MAX_RECORDS_BYTES]), 413),
        (gzip.compress(good + b" " * MAX_RECORDS_BYTES, 1), 413),
        (good + b"x\n" * MAX_RECORDS_LINES, 413),
        (gzip.compress(good)[:-5], 422),
    ]:
        reply = api.post("/v1/records", content=body)
        assert reply.headers["content-type"] == "application/problem+json"
        assert reply.json()["status"] == status
    assert api.post("/v1/records", files={"file": good}).status_code == 415
    assert stored(store).is_empty()


def test_a_file_goes_in_and_comes_out(api):
    options = {"experiment": "e", "map": ["arm=kex", "handshake=t"], "name": "t.csv"}
    refused = api.post("/v1/imports", params=options, content="kex,t\n=A,1.5\n")
    assert (refused.status_code, refused.json()["detail"][:6]) == (422, "t.csv:")
    imported = api.post("/v1/imports", params=options | {"unit": "ms"}, content="kex,t\n=A,1.5\n")
    assert imported.json()["receipt"]["accepted"] == 1
    assert api.get("/v1/experiments/e/records").json()["handshake_us"] == 1500
    assert ",'=A," in api.get("/v1/experiments/e/records?format=csv").text
    assert api.get("/v1/experiments/absent/records").status_code == 404


@pytest.mark.parametrize(
    "api",
    [Settings(read_tokens=("r",), write_tokens=("w", "w2"), admin_tokens=("a",))],
    indirect=True,
)
def test_every_route_but_health_needs_its_own_kind_of_token(api):
    tokens = {"get": ("w", "r"), "post": ("r", "w2"), "delete": ("w", "a")}
    routes = api.get("/openapi.json").json()["paths"]
    for path, methods in routes.items():
        for method in methods:
            statuses = [
                api.request(method, path, headers={"Authorization": f"Bearer {token}"}).status_code
                for token in ("wrong", *tokens[method])
            ]
            if path in OPEN_PATHS:
                assert statuses == [200, 200, 200]
            else:
                assert statuses[:2] == [401, 403], path
                assert statuses[2] in (200, 404, 422), path
    assert api.post("/v1/records").headers["www-authenticate"] == "Bearer"


def test_without_tokens_another_sites_page_can_neither_write_nor_read(api):
    assert api.post("/v1/records", headers={"Origin": "https://site.test"}).status_code == 403
    assert api.get("/v1/experiments", headers={"Host": "site.test:8000"}).status_code == 403
    assert api.post("/v1/records", headers={"Origin": str(api.base_url)}).status_code == 200


def test_serving_beyond_loopback_needs_tokens(tmp_path):
    result = CliRunner().invoke(main, ["serve", "--host", "0.0.0.0", "--store", str(tmp_path)])
    assert (result.exit_code, "PQMETER_READ_TOKEN" in result.output) == (2, True)


def test_the_documentation_page_loads_nothing_from_another_host(api):
    page = api.get("/docs").text
    assert "swagger-ui" in page
    assert "://" not in page


def test_ingestion_and_health_do_not_wait_for_slow_reports(api, store, monkeypatch):
    query, release, stuck = store.engine.query, threading.Event(), []

    def slow_query(sql, parameters=None):
        if "FINAL" in sql:
            stuck.append(sql)
            release.wait(60)
            raise StoreError("too slow")
        return query(sql, parameters)

    monkeypatch.setattr(store.engine, "query", slow_query)
    with ThreadPoolExecutor(45) as clients:
        waiting = [clients.submit(api.get, "/v1/experiments") for _ in range(45)]
        try:
            eventually(lambda: len(stuck) >= 40)  # every thread that plain routes have
            assert api.post("/v1/records", content=line(1)).json()["accepted"] == 1
            assert {api.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")} == {
                200
            }
            assert not any(each.done() for each in waiting)
        finally:
            release.set()
    assert {each.result().status_code for each in waiting} == {503}


def test_a_store_that_is_down_makes_the_server_unready_but_alive(api, store):
    store.engine.execute("DROP TABLE records")
    assert api.get("/readyz").status_code == 503
    assert api.post("/v1/records", content=line(1)).status_code == 503
    assert api.get("/healthz").status_code == 200


def test_deleting_needs_an_admin_token_even_where_nothing_else_needs_one(api):
    api.post("/v1/records", content=line(1))
    refused = api.delete("/v1/experiments/test")
    assert (refused.status_code, "PQMETER_ADMIN_TOKEN" in refused.text) == (401, True)
    assert api.get("/v1/experiments/test/runs").json()[0]["records"] == 1


@pytest.mark.parametrize("api", [Settings(admin_tokens=("a",))], indirect=True)
def test_a_mistyped_deletion_removes_nothing(api, store):
    api.post("/v1/records", content=lines(range(2), run="one"))
    for query, status in {"rn=one": 422, "run=": 404, "run=two": 404, "run=a&run=one": 422}.items():
        reply = api.delete(f"/v1/experiments/test?{query}", headers={"Authorization": "Bearer a"})
        assert reply.status_code == status
    assert stored(store).height == 2


def test_the_reports_of_clients_that_leave_are_cancelled(api, store, monkeypatch):
    store.insert(batch(handshake_us=[1.0, 2.0]))
    query, begun, ended = store.engine.query, [], []

    def endless(sql, parameters=None):
        """Keeps the mark by which the query is found, but would run for over eight minutes."""
        if not sql.startswith("/*"):
            return query(sql, parameters)
        begun.append(sql)
        try:
            slow = "SELECT sum(sleepEachRow(0.05)) FROM numbers(10000) SETTINGS max_block_size = 1"
            return query(f"{sql[: sql.index('*/') + 2]} {slow}")
        finally:
            ended.append(sql)

    def running():
        return query("SELECT countIf(startsWith(query, '/*')) FROM system.processes").item()

    monkeypatch.setattr(store.engine, "query", endless)
    clients = [socket.create_connection(("127.0.0.1", api.base_url.port)) for _ in range(12)]
    for number, client in enumerate(clients):
        path = f"/v1/experiments/test/report?seed={number % 4}"
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    eventually(lambda: running() == CONCURRENT_REPORTS)
    for client in reversed(clients):
        client.close()
    eventually(lambda: len(ended) == len(begun) and not running())
    monkeypatch.undo()
    assert api.get("/v1/experiments/test/report").status_code == 200
    assert (len(ended), running()) == (len(begun), 0)


def test_equal_requests_share_a_report_that_has_all_earlier_records(api, store, monkeypatch):
    store.insert(batch(handshake_us=[1.0, 2.0]))
    make_report, made, may_end = reporting.make_report, [], threading.Event()

    def held(*arguments, **options):
        made.append(make_report(*arguments, **options))
        may_end.wait(60)
        return made[-1]

    def connections():
        (whole,) = api.get("/v1/experiments/test/report").json()["segments"]
        return sum(arm["connections"] for arm in whole["arms"])

    monkeypatch.setattr(reporting, "make_report", held)
    with ThreadPoolExecutor(20) as clients:
        first = clients.submit(connections)
        eventually(lambda: made)
        api.post("/v1/records", content=line(1))
        others = [clients.submit(connections) for _ in range(19)]
        queues = [each for each in gc.get_objects() if type(each) is ReportQueue]
        eventually(lambda: sum(a.clients for q in queues for a, _ in q._waiting.values()) == 19)
        may_end.set()
    assert (first.result(), {each.result() for each in others}, len(made)) == (2, {3}, 2)


def test_a_report_that_cannot_start_a_thread_is_made_again(api, store, monkeypatch):
    store.insert(batch(handshake_us=[1.0, 2.0]))
    make_report, errors = reporting.make_report, [RuntimeError("can't start new thread")]

    def crowded(*arguments, **options):
        if errors:
            raise errors.pop()
        return make_report(*arguments, **options)

    monkeypatch.setattr(reporting, "make_report", crowded)
    assert api.get("/v1/experiments/test/report").status_code == 200


def test_a_report_that_lacks_memory_is_made_again_and_else_says_what_to_do(api, store, monkeypatch):
    store.insert(batch(handshake_us=[1.0, 2.0]))
    make_report, shortages = reporting.make_report, iter([True, False, True, True, False])

    def hungry(engine, *arguments, **options):
        if next(shortages):
            engine.query(
                "SELECT groupArray(number) FROM numbers(1e7) SETTINGS max_memory_usage=1e6"
            )
        return make_report(engine, *arguments, **options)

    monkeypatch.setattr(reporting, "make_report", hungry)
    replies = [api.get("/v1/experiments/test/report") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 503, 200]
    assert replies[1].json()["detail"].startswith("there is not enough memory for this; ask for")
