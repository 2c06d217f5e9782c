"""What kind of file it is, and in which encoding."""

import pytest

from pqmeter_ingest.files.unpack import unpack

MEGABYTE = 2**20


@pytest.fixture
def unpacked(tmp_path):
    def run(content):
        (tmp_path / "input").write_bytes(content)
        return unpack(tmp_path / "input", scratch=tmp_path, max_bytes=None)

    return run


@pytest.mark.parametrize(
    "start", ["a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1", "a1b2cd34", "34cdb2a1", "0a0d0d0a"]
)
def test_every_kind_of_capture_is_one(unpacked, start):
    assert unpacked(bytes.fromhex(start + "02000400") + bytes(16)).kind == "capture"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("word", ["µs", "20 °C", "€", "x\xa0y", "São Paulo"])
def test_a_short_table_keeps_its_letters(unpacked, word, encoding):
    text = f"{word}\n0.134;0.847\n"
    file = unpacked(text.encode(encoding))
    assert file.path.read_text(file.encoding) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late_and_straddle_two_blocks(unpacked, encoding):
    text = ("A,1\n" * (MEGABYTE // 2))[:-1] + "é,2\n"
    file = unpacked(text.encode(encoding))
    assert file.path.read_text(file.encoding).endswith("A,1é,2\n")


@pytest.mark.parametrize("damage", [b"\x81\xff\x9d\n", bytes(4096)])
def test_a_damaged_line_leaves_the_others_as_they_are(unpacked, damage):
    content = b"A,1\n" * 200 + damage + b"B,2\n"
    assert unpacked(content).path.read_bytes() == content
