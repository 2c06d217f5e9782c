"""Reading scenarios. Nothing here makes a connection."""

import codecs
from collections import Counter

import pytest

from pqmeter_lab.certificates import Chain
from pqmeter_lab.keys import ScenarioError
from pqmeter_lab.link import Link
from pqmeter_lab.runner import find_historical
from pqmeter_lab.scenario import load_scenario
from pqmeter_lab.scenario_file import built_in_names, read_flags

SWEEP = """# Größe
count = 300
body = ["0", "200KiB"]
arms = ["X25519", "pq=X25519MLKEM768,chain=big,pad=100"]

[link]
rtt = ["35ms", "0.2s"]
rate = "1 Mbit/s"
loss = "3%"

[chains.big]
leaf = "ML-DSA-44"
intermediates = ["Falcon-512", "RSA-2048"]
size = ["8kB", "16KiB"]
"""


def test_lists_are_swept_and_their_values_become_labels(scenario_file):
    scenario = load_scenario(scenario_file(SWEEP))
    (part,) = scenario.parts
    last = part.clients[-1]
    assert scenario.experiment == "my-study"
    assert part.swept == ("rtt", "body", "big_size")
    assert len({client.name for client in part.clients}) == len(part.clients) == 8
    assert last.labels.items() >= {"rtt": "0.2s", "body": "200KiB", "big_size": "16KiB"}.items()
    assert last.link == Link(rtt=0.2, rate=1e6, loss=0.03)
    assert (last.traffic.body, last.traffic.requests, last.count) == (204_800, 1, 300)
    assert (last.arms[1].name, last.arms[1].offer) == ("pq", "X25519MLKEM768,pad=100")
    assert last.arms[1].chain == Chain(
        name="big", leaf="ML-DSA-44", intermediates=("Falcon-512", "RSA-2048"), size=16_384
    )
    assert part.report["metric"] == "ttlb"


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SWEEP.replace("\n", "\r\n").encode(),
        SWEEP.encode("utf-16"),
        SWEEP.encode("cp1252"),
    ],
    ids=["BOM and CRLF", "UTF-16", "Windows-1252"],
)
def test_a_file_saved_on_windows_is_the_same_scenario(scenario_file, saved):
    assert load_scenario(scenario_file(saved)) == load_scenario(scenario_file(SWEEP))


def test_a_timeout_is_written_as_for_the_probe(scenario_file):
    clients = load_scenario(scenario_file('timeout = [500, "2m", "250 ms"]')).clients
    assert [client.traffic.timeout for client in clients] == [500, 120, 0.25]


def test_flags_override_the_quick_form_which_overrides_a_part(scenario_file):
    file = scenario_file("""
        count = 100
        link = { rtt = "1ms", rate = "1mbit" }
        quick = { count = 5 }
        parts.a = { count = 50, link.rtt = "2ms" }
        parts.b = { links.x.rate = "9mbit", quick.count = 7 }
    """)

    def settings(**how):
        return [(c.count, c.link.rtt, c.link.rate) for c in load_scenario(file, **how).clients]

    assert settings() == [(50, 0.002, 1e6), (100, 0.001, 9e6)]
    assert settings(quick=True) == [(5, 0.002, 1e6), (7, 0.001, 9e6)]
    flags = read_flags({"count": ("3",), "rate": ("2mbit", "4mbit")})
    assert settings(quick=True, flags=flags, parts=["b"]) == [(3, 0.001, 2e6), (3, 0.001, 4e6)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[link]\ninitcwd = 10",
            r'unknown key "link.initcwd"; the nearest valid one is "initcwnd"',
        ),
        ('rtt = "5ms"', r'"rtt", under \[link\]'),
        ("[link]\ncount = 5", "belongs further up"),
        ("[parts.a.chains.b]\nleef = 1", r'"parts.a.chains.b.leef"; the nearest .* "leaf"'),
        ("link.rtt = 200", 'link.rtt is "200", but must be a time with its unit'),
        ("link.rtt = 200ms", "takes quotes"),
        ("link.loss = 0.03", "percentage with its sign"),
        ('link.loss = "0,5%"', "percentage with its sign"),
        ('link.loss = "130%"', "from 0% to 100%"),
        ('link.rate = "1MBps"', "a rate in bits"),
        ('link.rtt = ["1s", "1000ms"]', "twice"),
        ('link.rtt = "9ms..1ms"', "low end"),
        ("link.rtt = []", "empty list"),
        ('link.jitter = "5ms"', "needs an rtt"),
        ("count = [1, 2]", "cannot be swept"),
        ("count = 1.5", "whole number"),
        ("links = 5", r"under the heading \[links.NAME\]"),
        ("links.a = 5", r"under the heading \[links.a\]"),
        ("seed = 2026-01-01", "must be a value"),
        ('chain = "a\\u001b"', "control character"),
        ("link = 5", r"under the heading \[link\]"),
        ('[[arms]]\ngroup = "X25519"', "list of values, such as"),
        ('arms = ["X25519", "X25519"]', "two arms are named"),
        ('arms = ["X25519,connect-to=localhost:1"]', "its own server"),
        ('chain = "bigg"\n[chains.big]', 'the nearest is "big"'),
        ('arms = ["P-256,stack=s2n", "P-256"]', "a part of their own"),
        ('arms = ["P-256,stack=s2n"]', "needs an RSA chain"),
        ('assign = "client"', "a client for each arm"),
        ('ipv6 = "50%"', "one IP version"),
        ('body = "1kB"\nrequests = 0', "needs a request"),
        ('experiment = "a/b"', "letters, digits"),
        ("", "is empty"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(scenario_file, text, message):
    with pytest.raises(ScenarioError, match=message):
        load_scenario(scenario_file(text))


@pytest.mark.parametrize("name", ["fleet", "quic", "requests", "signatures", "ttlb"])
def test_a_quick_form_has_every_part_and_far_fewer_connections(name):
    full, quick = load_scenario(name), load_scenario(name, quick=True)
    sizes = [sum(c.count * len(c.arms) for c in each.clients) for each in (full, quick)]
    assert name in built_in_names()
    assert [part.name for part in quick.parts] == [part.name for part in full.parts]
    assert sizes[1] < sizes[0] / 4


@pytest.mark.parametrize("quick", [False, True])
def test_the_fleet_has_fifty_clients_of_each_part_on_links_of_their_own(quick):
    for part in load_scenario("fleet", quick=quick).parts:
        assert len({client.link for client in part.clients}) >= 50
        assert {client.link.ipv6 for client in part.clients} == {False, True}
        assert part.swept == ("link",)


def test_arms_that_are_assigned_by_client_share_each_kind_of_link_evenly():
    (part,) = load_scenario("fleet", parts=["sike-by-client"]).parts
    shares = Counter((c.labels["link"], c.link.ipv6, *c.arms) for c in part.clients)
    assert {len(client.arms) for client in part.clients} == {1}
    assert set(shares.values()) == {3, 22}
    assert {client.baseline for client in part.clients} == {"HRSS"}


def test_the_seed_decides_what_clients_draw(scenario_file):
    def drawn(seed):
        file = scenario_file(f'seed = {seed}\nclients = 50\nlink.rtt = "10ms..40ms"')
        return [client.link.rtt for client in load_scenario(file).clients]

    assert drawn(1) == drawn(1) != drawn(2)
    assert 0.01 <= min(drawn(1)) < 0.015 < 0.03 < max(drawn(1)) <= 0.04


def test_a_missing_historical_module_names_the_command_that_builds_it(tmp_path):
    with pytest.raises(ScenarioError, match=r"`make historical`.*--part mlkem-by-client"):
        find_historical(load_scenario("fleet"), tmp_path)
