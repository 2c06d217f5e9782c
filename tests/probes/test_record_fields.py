"""The C writer against the one schema of the record."""

import json
import platform
import re

from pqmeter_ingest.parse import parse_lines
from pqmeter_store.record import FIELDS, OUTCOMES
from tests.probes.peers import connect, unused_address
from tests.probes.programs import NEW, ROOT, values

DESCRIBED = ("--country=DE", "--asn=3320", "--device=phone", "--vantage=köln", '--label=a="\\b')


def test_both_programs_write_exactly_the_schema_s_fields_and_ingest_accepts_them(build, chain):
    with build.server(chain) as server:
        connect(server.address).close()
        records = build.probe(server.address, chain, "--marker", "--requests=1", *DESCRIBED)
    records += [*server.records, *build.probe(unused_address(), chain)]
    assert {frozenset(record) for record in records} == {frozenset(each.name for each in FIELDS)}
    batch = parse_lines("".join(f"{json.dumps(each)}\n" for each in records).encode(), source="C")
    assert batch.records.height == len(records) == 7


def test_every_field_is_filled_by_some_connection(chain):
    with NEW.server(chain, f"--client-ca={chain.ca}") as server:
        flags = ("--marker", "--requests=1", *chain.flags, *DESCRIBED)
        records = NEW.probe(server.address, chain, *flags)
    records += NEW.probe(server.address.replace("127.0.0.1", "localhost"), chain) + server.records
    with NEW.server(chain, "--groups=P-256") as refusing:
        records += NEW.probe(refusing.address, chain)
    filled = {name for record in records for name, value in record.items() if value is not None}
    assert filled == {each.name for each in FIELDS}


def test_the_flags_that_describe_a_vantage_reach_its_records(target, chain):
    records = NEW.probe(target, chain, *DESCRIBED)
    assert values(records, "country", "asn", "device", "vantage", "client", "os", "arch") == {
        ("DE", 3320, "phone", "köln", "köln", "Linux", platform.machine())
    }
    assert records[0]["labels"] == {"a": '"\\b'}


def test_the_c_writer_and_the_manual_have_the_schema_s_outcomes():
    source = (ROOT / "probes/record/record.c").read_text()
    assert tuple(re.findall(r'\[OUTCOME_\w+\] = "(\w+)"', source)) == OUTCOMES
    manual = (ROOT / "docs/probe.md").read_text()
    assert [outcome for outcome in OUTCOMES if f"| `{outcome}` |" not in manual] == []
