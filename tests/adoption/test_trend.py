"""Adoption over a simulated year, in which the share rises from 50% to 95%."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from pqmeter_analysis.model.adoption import AdoptionOptions
from pqmeter_ingest.intake import store_lines
from pqmeter_reports.adoption.making import make_adoption
from tests.ingest.lines import line

START = datetime(2024, 1, 1, tzinfo=UTC)
COUNT = 24_000


def year():
    chance = random.Random(1)
    for number in range(COUNT):
        time = START + timedelta(days=380 * number / COUNT)
        system = chance.choices(["iOS", "Windows", "Android", "Tizen"], [40, 40, 18, 2])[0]
        share = 0.2 if system == "Tizen" else min(0.5 + 0.55 * number / COUNT, 0.965)
        yield {
            "ts": time.isoformat(),
            "os": system,
            "country": chance.choice(["DE", "FR", "PE", "US", "JP", "IN"]),
            # This one was retired early, when everyone's share was low.
            "vantage": "old" if number < COUNT / 4 and number % 2 else "new",
            "negotiated_group": "X25519MLKEM768" if chance.random() < share else "X25519",
            "offered_signature": "mldsa44" if number % 4 == 0 else "ecdsa_secp256r1_sha256",
            "signature": "ML-DSA-65" if number % 10 == 0 else "0x0804",
        }


@pytest.fixture(scope="module")
def adoption(shared_store):
    now = datetime.now(UTC) - timedelta(minutes=5)
    odd = [{"ts": f"{each}-06-01T00:00:00Z"} for each in (1971, 2199) for _ in range(500)]
    odd += [{"ts": START.isoformat(), "sample_rate": 1e-6}]
    experiments = {
        "year": list(year()),
        "odd": [*year(), *({"negotiated_group": "X25519"} | each for each in odd)],
        "now": [
            {"ts": ts, "negotiated_group": "X25519"} for ts in (now.isoformat(), odd[-2]["ts"])
        ],
    }
    for name, records in experiments.items():
        lines = (line(n, experiment=name, **fields) for n, fields in enumerate(records))
        assert store_lines(shared_store, b"\n".join(lines), source="test").rejected == 0
    return lambda name, **given: make_adoption(shared_store.engine, name, AdoptionOptions(**given))


def test_the_last_full_calendar_month_leads(adoption):
    found = adoption("year", by=("os",))
    whole, *parts = found.segments
    assert [(each.start.month, each.start.day) for each in whole.periods] == [
        (month % 12 + 1, 1) for month in range(13)
    ]
    assert whole.latest == whole.periods[-2].post_quantum_share == pytest.approx(0.95, abs=0.015)
    assert found.answer.startswith("In year, 95") and "in December 2024" in found.answer
    assert parts[-1].latest == pytest.approx(0.2, abs=0.15)


def test_only_the_clear_laggard_is_named(adoption):
    assert [(each.field, each.value) for each in adoption("year").still_classical] == [
        ("os", "Tizen")
    ]


@pytest.mark.parametrize(("of", "share"), [("signatures", 0.1), ("offered-signatures", 0.25)])
def test_signatures_are_counted_as_groups_are(adoption, of, share):
    [whole] = adoption("year", of=of).segments
    assert whole.post_quantum_share == share
    assert whole.groups[1].group.startswith("mldsa")


def test_wrong_clocks_and_a_record_that_outweighs_the_rest_leave_the_trend_alone(adoption):
    found = adoption("odd")
    assert found.segments[0].periods == adoption("year").segments[0].periods
    assert found.segments[0].connections == COUNT + 1000
    assert "1 record with a sample_rate of 1e-06" in found.warnings[0]
    assert "far from all the others: 1,000 records" in found.warnings[1]


def test_a_window_ends_now(adoption):
    assert adoption("now", since="1h").segments[0].connections == 1
