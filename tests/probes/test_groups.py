"""The table of groups, and the code that runs for each."""

import json
import platform
from pathlib import Path

import pytest

from tests.probes.programs import (
    CLASSICAL,
    HISTORICAL,
    HYBRID,
    NEW,
    OLD,
    ROOT,
    output_of,
    run,
    values,
)

LOAD_HISTORICAL = f"--historical={HISTORICAL}"


def cpu_has(*flags):
    return set(flags) <= set(Path("/proc/cpuinfo").read_text().split())


def best_ml_kem_path():
    if platform.machine() == "aarch64":
        return "neon"
    return "avx2" if cpu_has("avx2", "bmi2", "popcnt") else "portable"


@pytest.mark.parametrize(("client", "server"), [(OLD, NEW), (NEW, OLD)], ids=["old", "new"])
def test_every_group_shakes_hands_with_the_listed_code_point_sizes_and_path(client, server, chain):
    groups = client.groups(LOAD_HISTORICAL)
    with server.server(chain, LOAD_HISTORICAL) as running:
        records = client.probe(running.address, chain, LOAD_HISTORICAL, arms=groups)
    assert values(records, "arm", "outcome", "negotiated_group", "group_id", "kem_path") == {
        (name, "ok", name, group["group_id"], group["kem_path"]) for name, group in groups.items()
    }
    around_the_share = {
        record["server_hello_bytes"] - groups[record["arm"]]["server_share_bytes"]
        for record in records
    }
    assert len(around_the_share) == 1


def test_share_sizes_are_those_of_the_specifications(build):
    groups = build.groups(LOAD_HISTORICAL)
    published = {
        "X25519": (32, 32),
        "MLKEM512": (800, 768),
        "MLKEM1024": (1568, 1568),
        "X25519MLKEM768": (32 + 1184, 32 + 1088),
        "X25519Kyber768Draft00": (32 + 1184, 32 + 1088),
        "x25519_bikel1": (32 + 1541, 32 + 1573),
        "x25519_frodo640aes": (32 + 9616, 32 + 9720),
        "x25519_sntrup761": (32 + 1158, 32 + 1039),
        "x25519_hrss701": (32 + 1138, 32 + 1138),
        "p256_sikep434": (65 + 330, 65 + 346),
    }
    assert published == {
        name: (groups[name]["client_share_bytes"], groups[name]["server_share_bytes"])
        for name in published
    }


def test_code_points_are_distinct_and_only_iana_s_are_outside_the_private_range():
    groups = NEW.groups(LOAD_HISTORICAL).values()
    assert len(values(groups, "group_id")) == len(groups)
    for group in groups:
        assert (group["group_id"] >> 8 == 0xFE) == (group["assigned_by"] != "IANA"), group


def test_the_manual_and_the_printed_table_list_every_group():
    manual = "".join(
        (ROOT / f"docs/{page}.md").read_text() for page in ("algorithms", "studies/historical")
    )
    table = output_of(NEW.program("probe"), "--list-groups", LOAD_HISTORICAL)
    rows = {tuple(line.split()[:2]) for line in table.splitlines()}
    for name, group in NEW.groups(LOAD_HISTORICAL).items():
        assert (name, f"0x{group['group_id']:04x}") in rows
        assert f"| `{name}` | 0x{group['group_id']:04x} | {group['assigned_by']} |" in manual


def test_kem_path_follows_each_arm_within_one_process(build, target, chain):
    portable = f"{HYBRID},kem=portable"
    records = build.probe(target, chain, arms=(CLASSICAL, HYBRID, portable), count=10)
    assert values(records, "arm", "kem_path") == {
        (CLASSICAL, None),
        (HYBRID, best_ml_kem_path()),
        (portable, "portable"),
    }
    for record in records:
        if record["kem_path"]:
            assert 0 < record["keygen_us"] + record["decaps_us"] < record["handshake_us"]


def test_the_server_runs_portable_code_for_the_arms_that_it_is_told(build, chain):
    with build.server(chain, "--portable=slow") as server:
        build.probe(server.address, chain, "--marker", arms=(f"fast={HYBRID}", f"slow={HYBRID}"))
    assert values(server.records, "arm", "kem_path") == {
        ("fast", best_ml_kem_path()),
        ("slow", "portable"),
    }
    assert all(record["encaps_us"] > 0 for record in server.records)


def test_sike_runs_in_assembly_and_in_portable_c_which_agree(chain):
    with NEW.server(chain, LOAD_HISTORICAL, "--groups=p256_sikep434") as server:
        arms = ("p256_sikep434", "p256_sikep434,kem=portable")
        assembly, portable = NEW.probe_arms(server.address, chain, LOAD_HISTORICAL, arms=arms)
    assert (assembly["outcome"], portable["outcome"]) == ("ok", "ok")
    assert assembly["kem_path"] == ("adx" if cpu_has("adx", "bmi2") else "portable")
    assert portable["kem_path"] == "portable"


def test_sike_is_there_only_on_request_and_is_called_broken():
    probe = NEW.program("probe")
    refused = run(probe, "--count=0", "--arm=x25519_sikep434")
    assert (refused.returncode, "--historical" in refused.stderr) == (2, True)
    assert "x25519_sikep434" not in NEW.groups()
    assert "SIKE is broken" in run(probe, "--list-groups", LOAD_HISTORICAL).stderr


@pytest.mark.parametrize(
    ("algorithm", "operations", "from_liboqs"),
    [
        ("ML-KEM-768", ["keygen", "encaps", "decaps"], True),
        ("Falcon-512", ["keygen", "sign", "verify"], True),
        ("ML-DSA-44", ["keygen", "sign", "verify"], False),
        ("X25519", ["keygen", "derive"], False),
    ],
)
def test_operation_timings_cover_each_operation_and_path(algorithm, operations, from_liboqs):
    command = (NEW.program("probe"), "--time-operations", algorithm)
    rows = json.loads(output_of(*command, "--json"))
    assert [(row["algorithm"], row["operation"]) for row in rows] == [
        (algorithm, operation) for operation in operations
    ]
    assert all(row["dispatched_us"] > 0 for row in rows)
    assert {row["portable_us"] is not None for row in rows} == {from_liboqs}
    assert [line.split()[1] for line in output_of(*command).splitlines()[1:]] == operations
