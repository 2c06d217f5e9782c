"""Real connections, captured and then changed as real captures differ."""

import gzip
import hashlib
import subprocess
from itertools import chain

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from pqmeter_probes.programs import find_program
from tests.probes.programs import HYBRID, built, output_of, parse_records, run, values
from tests.tap import captures
from tests.tap.captures import (
    Frame,
    client_initial,
    from_client,
    in_segments,
    payload_of,
    sample,
    write,
)
from tests.tap.watching import read

MEASURED = ("arm", "outcome", "handshake_us", "client_hello_bytes", "server_hello_bytes")
MEASURED += ("negotiated_group", "hello_retry", "resumed", "retransmits")
TCP = sample("hybrid")
HELLO, FLIGHT, FINISHED = [at for at, frame in enumerate(TCP) if payload_of(frame)][:3]


@pytest.fixture
def tap(tmp_path):
    return lambda frames, *flags, **how: read(write(tmp_path / "pcap", frames, **how), *flags)


def measured(records):
    return [[record[name] for name in MEASURED] for record in records]


def reframed(frames, header):
    return [frame.changed(data=header + frame.data[14:]) for frame in frames]


def as_ipv6(frame):
    ip, prefix = frame.data[14:34], bytes.fromhex("20010db8") + bytes(8)
    options = ip[9:10] + bytes(7)
    header = b"\x60\0\0\0" + (len(frame.data) - 34 + 8).to_bytes(2) + b"\x3c\x40"
    addresses = prefix + ip[12:16] + prefix + ip[16:20]
    return frame.changed(
        data=bytes(12) + b"\x86\xdd" + header + addresses + options + frame.data[34:]
    )


def test_the_time_runs_from_the_hello_to_the_finished(tap):
    [record], messages = tap(TCP)
    assert record["handshake_us"] == TCP[FINISHED].microseconds - TCP[HELLO].microseconds
    assert record["rtt_us"] == TCP[2].microseconds - TCP[0].microseconds
    assert record["handshake_bytes_sent"] == len(payload_of(TCP[FLIGHT]))
    assert (record["arm"], messages) == (HYBRID, "")


CHANGES = {
    "raw": lambda frames: (reframed(frames, b""), captures.RAW),
    "cooked": lambda frames: (reframed(frames, bytes(14) + b"\x08\0"), captures.COOKED),
    "cooked-2": lambda frames: (reframed(frames, b"\x08\0" + bytes(18)), captures.COOKED_2),
    "two-vlans": lambda frames: (reframed(frames, bytes(12) + b"\x88\xa8\0\1\x81\0\0\2\x08\0"), 1),
    "ipv6": lambda frames: (map(as_ipv6, frames), 1),
    "padded": lambda frames: ([each.changed(data=each.data + bytes(6)) for each in frames], 1),
    "offloaded": lambda frames: (
        [each.changed(data=each.data[:16] + b"\0\0" + each.data[18:]) for each in frames],
        1,
    ),
    "each-twice": lambda frames: (chain(*zip(frames, frames, strict=True)), 1),
    "appended-twice": lambda frames: (frames + frames, 1),
}


@pytest.mark.parametrize("name", ["hybrid", "retry", "tls12", "quic"])
@pytest.mark.parametrize("change", CHANGES)
def test_another_kind_of_capture_gives_the_same_record(tap, name, change):
    frames, link = CHANGES[change](sample(name))
    expected = measured(tap(sample(name))[0])
    assert [record[1] for record in expected] == ["ok"]
    assert measured(tap(frames, link=link)[0]) == expected


@pytest.mark.parametrize("name", ["hybrid", "retry", "tls12"])
@pytest.mark.parametrize(("size", "order"), [(1, list), (100, lambda parts: list(parts)[::-1])])
def test_split_and_reordered_segments_give_the_same_record(tap, name, size, order):
    frames = chain(*(order(in_segments(frame, size)) for frame in sample(name)))
    assert measured(tap(frames)[0]) == measured(tap(sample(name))[0])


def test_a_quic_hello_may_arrive_in_any_order(tap):
    first, second, *rest = sample("quic")
    swapped = [first.changed(data=second.data), second.changed(data=first.data), *rest]
    assert measured(tap(swapped)[0]) == measured(tap(sample("quic"))[0])


def test_a_capture_that_begins_at_the_hello_lacks_only_the_round_trip(tap):
    records, _ = tap(TCP[HELLO:])
    assert measured(records) == measured(tap(TCP)[0])
    assert records[0]["rtt_us"] is None


def test_a_flight_that_is_sent_again_is_a_retransmit(tap):
    late = [frame.changed(microseconds=frame.microseconds + 200_000) for frame in TCP[FLIGHT:]]
    [record], _ = tap(TCP[: FLIGHT + 1] + late)
    assert record["retransmits"] == 1
    assert record["handshake_us"] == tap(TCP)[0][0]["handshake_us"] + 200_000


MUCH_LATER = Frame(TCP[-1].microseconds + 60 * 10**6, bytes(60))
INCOMPLETE = {
    "began before": TCP[FLIGHT:],
    "outlasts": TCP[:FINISHED],
    "lacks the hello": [*TCP[:HELLO], *TCP[HELLO + 1 :], MUCH_LATER],
    "lacks the flight": [*TCP[:FLIGHT], *TCP[FLIGHT + 1 :], MUCH_LATER],
    "lacks the Finished": [*TCP[:FINISHED], *TCP[FINISHED + 1 :], MUCH_LATER],
    "one direction": [
        *(each for each in TCP if each.data[34:36] == TCP[0].data[34:36]),
        MUCH_LATER,
    ],
    "half open": [*TCP[:2], MUCH_LATER],
    "only headers": [
        *(each.changed(data=each.data[:96], cut=max(len(each.data) - 96, 0)) for each in TCP),
        MUCH_LATER,
    ],
    "half a QUIC hello": [*sample("quic")[1:], MUCH_LATER],
}


@pytest.mark.parametrize("case", INCOMPLETE)
def test_what_the_capture_missed_is_no_failure(tap, case):
    records, messages = tap(INCOMPLETE[case], f"--port={int.from_bytes(TCP[0].data[36:38])}")
    assert records == []
    assert "no handshake was recorded" in messages


@pytest.mark.parametrize("frames", [TCP[:FINISHED], sample("quic")[:3]], ids=["tcp", "quic"])
def test_a_client_that_falls_silent_has_timed_out(tap, frames):
    [record], _ = tap([*frames, MUCH_LATER])
    assert (record["arm"], record["outcome"], record["handshake_us"]) == (HYBRID, "timeout", None)


def test_a_port_that_is_used_again_gives_another_record(tap):
    again = [frame.changed(microseconds=frame.microseconds + 10**6) for frame in TCP]
    assert len(tap(TCP + again)[0]) == 2


def test_a_cut_off_capture_gives_what_it_holds(tmp_path):
    path = write(tmp_path / "pcap", TCP + sample("retry")[:4])
    path.write_bytes(path.read_bytes()[:-10])
    records, messages = read(path, status=1)
    assert values(records, "outcome") == {"ok"}
    assert f"cut short or damaged after packet {len(TCP) + 3}" in messages


def test_a_file_of_another_kind_is_refused(tmp_path):
    (path := tmp_path / "pcap.gz").write_bytes(gzip.compress(b"text"))
    assert "unpack it first" in read(path, status=2)[1]


def test_a_sample_is_marked_with_its_rate(tap):
    frames = chain(*(from_client(TCP, number, later_us=number) for number in range(1000)))
    records, _ = tap(frames, "--sample=0.25")
    assert values(records, "sample_rate") == {0.25}
    assert 150 < len(records) < 350


def test_a_client_is_a_hash_with_a_network_and_a_country(tap, tmp_path):
    writer = MMDBWriter()
    writer.insert_network(IPSet(["10.0.0.0/24"]), {"country": {"iso_code": "PE"}})
    writer.to_db_file(str(tmp_path / "mmdb"))
    frames = chain(*(from_client(TCP, number, later_us=number) for number in (1, 2, 257)))
    records, _ = tap(frames, f"--geoip={tmp_path / 'mmdb'}")
    assert [record["country"] for record in records] == ["PE", "PE", None]
    assert (len(values(records, "client")), len(values(records, "subnet"))) == (3, 2)
    assert "10.0." not in str(records)


def test_a_connection_from_a_proxy_is_no_failure(tap):
    hello = TCP[HELLO].data.replace(payload_of(TCP[HELLO])[:10], b"PROXY TCP4")
    records, messages = tap([*TCP[:HELLO], TCP[HELLO].changed(data=hello), *TCP[HELLO + 1 :]])
    assert records == []
    assert "PROXY header" in messages


def test_a_flood_stays_within_the_memory_bound_and_spares_a_handshake(tmp_path):
    def peak_bytes(frames):
        command = [find_program("pqmeter-tap"), "--read=-", "--memory=4MiB"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdin.write(write(tmp_path / "pcap", frames).read_bytes())
            process.stdin.flush()
            status = output_of("cat", f"/proc/{process.pid}/status")
            records = parse_records(process.communicate()[0].decode())
        assert values(records, "outcome") == {"ok"}
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def flood(count):
        syns = chain(*(from_client(TCP[:1], number) for number in range(count)))
        return chain(TCP[: FLIGHT + 1], syns, TCP[FLIGHT + 1 :])

    assert peak_bytes(flood(400_000)) < peak_bytes(flood(3000)) + 5 * 2**20


def test_handshakes_beyond_the_memory_bound_are_counted(tap):
    hellos = chain(*(from_client(TCP[:FLIGHT], number) for number in range(2000)))
    records, messages = tap(hellos, "--memory=1MiB")
    assert records == []
    assert "for lack of memory (raise --memory)" in messages


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "either --interface NAME or --read FILE"),
        (("--read=x", "--arm=a"), "go together"),
        (("--read=x", "--arm=a", "--offering=kyber"), "neither a code point nor a group"),
        (("--read=x", "--port=https"), "from 1 to 65535"),
        (("--read=missing",), "No such file"),
        (("--interface=missing0",), "`ip link` lists them"),
    ],
)
def test_a_wrong_call_says_what_to_do(flags, message):
    done = run(built("openssl-3.0/bin/pqmeter-tap"), *flags)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_capture_gives_the_same_ids_clients_and_sample_each_time(tap, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    frames = list(chain(*(from_client(TCP, number, later_us=number) for number in range(50))))
    first, second = (tap(frames, "--sample=0.5", "--run=1")[0] for _ in range(2))
    assert first == second and 10 < len(values(first, "id")) < 40
    assert (tmp_path / "state/pqmeter/hash.key").stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another"))
    assert not values(first, "client") & values(tap(frames)[0], "client")


def test_an_id_is_the_one_that_earlier_imports_gave(tap):
    [record], _ = tap(TCP, "--tags")
    digest = hashlib.sha256(f"{record['labels']['tag']} {TCP[0].microseconds}".encode()).digest()
    assert record["id"].replace("-", "")[16:] == f"{int.from_bytes(digest[8:16]) >> 2 | 1 << 63:x}"


def test_the_client_s_side_of_tls_1_2_alone_gives_no_record(tap):
    assert tap(sample("tls12-client-side-only"))[0] == []


def test_an_old_code_point_of_oqs_provider_has_its_name(tap):
    [record], _ = tap(sample("oqs-old-codepoint"))
    assert (record["negotiated_group"], record["group_id"]) == ("MLKEM512", 0x024A)


def test_initial_packets_past_number_255_open(tap):
    first = sample("quic")[0]
    pings = [first.changed(data=client_initial(first, n, b"\1")) for n in range(100, 700, 100)]
    close = first.changed(data=client_initial(first, 700, b"\x1c\x41\x28\0\0"))
    [record], _ = tap([*sample("quic")[:2], *pings, close])
    assert record["alert"] == "handshake failure"
