"""Undoes compression and text encodings, and says what kind of file is left."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import puremagic
from xopen import xopen

from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_probes.text_files import encoding_of

Kind = Literal["text", "parquet", "capture", "workbook"]

_BLOCK_BYTES = 1 << 20
_COMPRESSED = {".gz", ".bz2", ".bzip2", ".xz", ".zst"}
# A workbook is a ZIP or an OLE file. Whether this one is a workbook shows when it is opened.
_WORKBOOKS = {".xlsx", ".xls", ".ods", ".zip", ".doc"}
# By name, since puremagic has no extension for most captures.
_CAPTURES = re.compile("pcap|tcpdump", re.IGNORECASE)
# No release of puremagic knows captures with nanoseconds, and none for Python 3.11 knows Parquet.
_UNKNOWN_TO_PUREMAGIC: dict[bytes, Kind] = {
    b"PAR1": "parquet",
    b"\xa1\xb2\x3c\x4d": "capture",
    b"\x4d\x3c\xb2\xa1": "capture",
}


@dataclass(frozen=True)
class Unpacked:
    """A file that is no longer compressed. Text is in UTF-8 or in Windows-1252."""

    path: Path
    kind: Kind
    encoding: Literal["utf-8-sig", "cp1252"] = "utf-8-sig"


def blocks_of(path: Path) -> Iterator[bytes]:
    """The file's bytes, a megabyte at a time."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def head_of(path: Path, size: int) -> bytes:
    """The file's first bytes."""
    with path.open("rb") as file:
        return file.read(size)


def decompressed(stream: BinaryIO, *, max_bytes: int | None) -> Iterator[bytes]:
    """The unpacked bytes of a stream, refused as soon as they pass the limit."""
    size = 0
    try:
        with xopen(stream, "rb", threads=0) as unpacked:
            while block := unpacked.read(_BLOCK_BYTES):
                if max_bytes is not None and (size := size + len(block)) > max_bytes:
                    break
                yield block
    except Exception as error:  # Each decompressor has errors of its own.
        raise FileError(f"the compressed data is damaged or cut short ({error})") from error
    if max_bytes is not None and size > max_bytes:
        raise TooLargeError(
            f"unpacked, it is over the limit of {max_bytes} bytes; send it in parts"
        )


def _written(blocks: Iterator[bytes], path: Path) -> Path:
    with path.open("wb") as file:
        file.writelines(blocks)
    return path


def _types_of(path: Path) -> dict[str, str]:
    """The names of the formats that the file's first bytes fit, by extension, likeliest first."""
    types: dict[str, str] = {}
    with suppress(puremagic.PureError, ValueError):
        for match in puremagic.magic_string(head_of(path, 2048)):
            types.setdefault(match.extension, match.name)
    return types


def _sample_of(path: Path) -> bytes:
    """The first block that is not plain ASCII, since only that tells UTF-8 from Windows-1252."""
    with path.open("rb") as file:
        while block := bytearray(file.read(_BLOCK_BYTES)):
            if not block.isascii():
                # It must not end within a character.
                while block[-1] > 127 and len(block) < 2 * _BLOCK_BYTES and (more := file.read(4)):
                    block += more
                return bytes(block)
    return head_of(path, 2048)


def _as_text(path: Path, scratch: Path) -> Unpacked | None:
    encoding = encoding_of(_sample_of(path))
    if encoding is None:
        return None
    if encoding.startswith(("utf_16", "utf_32")):
        texts = codecs.iterdecode(blocks_of(path), encoding)
        try:
            path = _written((text.encode() for text in texts), scratch / "utf-8")
        except UnicodeError:
            return None
    if re.search(rb"[\0-\x08]", head_of(path, 32)):
        return None
    return Unpacked(path, "text", "utf-8-sig" if encoding.startswith("utf") else "cp1252")


def unpack(path: Path, *, scratch: Path, max_bytes: int | None) -> Unpacked:
    """The file as the readers take it. Copies are made in `scratch`, and only where needed."""
    if _types_of(path).keys() & _COMPRESSED:
        # By its number, since xopen would trust the name's ending above the content.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
            path = _written(decompressed(file, max_bytes=max_bytes), scratch / "unpacked")
    if kind := _UNKNOWN_TO_PUREMAGIC.get(head_of(path, 4)):
        return Unpacked(path, kind)
    types = _types_of(path)
    if any(map(_CAPTURES.search, types.values())):
        return Unpacked(path, "capture")
    if types.keys() & _WORKBOOKS:
        return Unpacked(path, "workbook")
    if not types.keys() & {".pdf", ".xml", ".tar"} and (text := _as_text(path, scratch)):
        return text
    what = f"it looks like this: {next(iter(types.values()))}" if types else "it is not text"
    raise FileError(f"{what}; unpack it if it is an archive, or else save the table as CSV")
