"""What a capture missed is never a failed handshake."""

import random
from itertools import chain

import pytest

from tests.tap.captures import Frame, from_client, in_segments, sample, write
from tests.tap.watching import read

WHOLE = {name: sample(name) for name in ("hybrid", "retry", "tls12", "tls12-whole", "quic")}
WHOLE |= {
    f"{name} in pieces": [part for frame in WHOLE[name] for part in in_segments(frame, 90)]
    for name in ("hybrid", "retry", "tls12")
}


def with_gaps(frames):
    """Without each packet in turn, without each direction, and with random losses besides."""
    yield from ([*frames[:at], *frames[at + 1 :]] for at in range(len(frames)))
    for port in (frames[0].data[34:36], frames[0].data[36:38]):
        one_way = [frame for frame in frames if frame.data[34:36] == port]
        yield one_way
        yield from ([*one_way[:at], *one_way[at + 1 :]] for at in range(len(one_way)))
    # A connection whose end is missing too looks like one that fell silent, and may be one.
    chance = random.Random(1)
    for _ in range(200):
        yield [frame for frame in frames[:-4] if chance.random() > 0.25] + frames[-4:]


@pytest.mark.parametrize("name", WHOLE)
def test_no_missing_packets_make_a_failure(name, tmp_path):
    variants = enumerate([WHOLE[name], *with_gaps(WHOLE[name])], 1)
    port = WHOLE[name][0].data[34:36]
    frames = list(
        chain(*(from_client(each, n, later_us=n * 10**6, port=port) for n, each in variants))
    )
    frames.append(Frame(frames[-1].microseconds + 60 * 10**6, bytes(60)))
    server_port = int.from_bytes(WHOLE[name][0].data[36:38])
    records, _ = read(write(tmp_path / "pcap", frames), f"--port={server_port}")
    assert records[0]["outcome"] == "ok"
    assert [(each["ts"], each["error"]) for each in records if each["outcome"] != "ok"] == []
