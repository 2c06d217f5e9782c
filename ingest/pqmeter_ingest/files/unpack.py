"""Undoes gzip and text encodings, so that the readers see Parquet, packets or text."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Literal

from charset_normalizer import from_bytes

from pqmeter_ingest.files.options import FileError, TooLargeError

GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 20
_OTHER_FORMATS = {
    rb"PK(\x03\x04|\x05\x06)": "a ZIP archive or a workbook; unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    rb"\xfd7zXZ": "compressed with xz; unpack it first",
    rb"BZh\d1AY": "compressed with bzip2; unpack it first",
    rb"\x04\x22\x4d\x18": "compressed with lz4; unpack it first",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive; unpack it first",
    rb".{257}ustar": "a tar archive; unpack it first",
    rb"SQLite format 3": "an SQLite database; export the table as CSV",
    rb"ARROW1\0": "an Arrow or Feather file; save the table as Parquet",
    rb"%PDF-": "a PDF; import the table as CSV",
    rb"\x89PNG|\xff\xd8\xff": "a picture; import the table as CSV",
    rb"(\xef\xbb\xbf)?<\?xml": "XML; save the results as CSV",
    GZIP_MAGIC: "gzipped twice; unpack it first",
}
_PARQUET_MAGIC = b"PAR1"
# pcap in both byte orders, with microseconds and with nanoseconds, and pcapng.
_CAPTURE_MAGIC = re.compile(
    rb"\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)|(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1"
    rb"|\n\r\r\n.{4}(\x1a\x2b\x3c\x4d|\x4d\x3c\x2b\x1a)",
    re.DOTALL,
)
_WIDE_ENCODINGS = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_NOT_TEXT = "it is not text, Parquet or a packet capture; save the table as CSV"


@dataclass(frozen=True)
class Unpacked:
    """A file that is no longer compressed. Text is in an encoding that is based on ASCII."""

    path: Path
    kind: Literal["text", "parquet", "capture"]


def blocks_of(path: Path) -> Iterator[bytes]:
    """The file's bytes, a megabyte at a time."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def gunzip(stream: BufferedIOBase, *, max_bytes: int | None) -> Iterator[bytes]:
    """The unpacked bytes of a gzip stream, refused as soon as they pass the limit."""
    size = 0
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as unpacked:
            while block := unpacked.read(_BLOCK_BYTES):
                size += len(block)
                if max_bytes is not None and size > max_bytes:
                    raise TooLargeError(
                        f"unpacked, it is over the limit of {max_bytes} bytes; send it in parts"
                    )
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FileError(f"the gzip data is damaged or cut short ({error})") from error


def head_of(path: Path, size: int) -> bytes:
    """The file's first bytes."""
    with path.open("rb") as file:
        return file.read(size)


def _written(blocks: Iterator[bytes], path: Path) -> Path:
    with path.open("wb") as file:
        file.writelines(blocks)
    return path


def _encoding_of(sample: bytes, candidates: list[str]) -> str | None:
    """The candidate in which the sample reads best. A table of figures looks a mess to the
    library, so no mess rules one out."""
    best = from_bytes(sample, cp_isolation=candidates, threshold=1000).best()
    return best.encoding if best else None


def is_utf8(path: Path) -> bool:
    """Whether a text file is UTF-8, judged by its first lines that are not plain ASCII."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    return sample is None or _encoding_of(sample, ["utf_8"]) is not None


def _as_utf8(path: Path, scratch: Path) -> Path:
    encoding = _encoding_of(head_of(path, 128), _WIDE_ENCODINGS)
    if encoding is None:
        raise FileError(_NOT_TEXT)
    texts = codecs.iterdecode(blocks_of(path), encoding)
    try:
        path = _written((text.encode() for text in texts), scratch / "utf-8")
    except UnicodeError as error:
        raise FileError(_NOT_TEXT) from error
    if re.search(rb"[\0-\x08]", head_of(path, 64)):
        raise FileError(_NOT_TEXT)
    return path


def unpack(path: Path, *, scratch: Path, max_bytes: int | None) -> Unpacked:
    """The file as the readers take it. Copies are made in `scratch`, and only where needed."""
    if head_of(path, 2) == GZIP_MAGIC:
        with path.open("rb") as file:
            path = _written(gunzip(file, max_bytes=max_bytes), scratch / "unpacked")
    head = head_of(path, 512)
    if head.startswith(_PARQUET_MAGIC):
        return Unpacked(path, "parquet")
    if _CAPTURE_MAGIC.match(head):
        return Unpacked(path, "capture")
    for magic, what in _OTHER_FORMATS.items():
        if re.match(magic, head, re.DOTALL):
            raise FileError(f"it is {what}")
    is_wide = b"\0" in head[:32] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return Unpacked(_as_utf8(path, scratch) if is_wide else path, "text")
