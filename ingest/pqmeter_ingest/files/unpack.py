"""Undoes compression and text encodings, and says what kind of file is left."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import puremagic
from charset_normalizer import from_bytes
from xopen import xopen

from pqmeter_ingest.files.options import FileError, TooLargeError

Kind = Literal["text", "parquet", "capture", "workbook"]

_BLOCK_BYTES = 1 << 20
_COMPRESSED = {".gz", ".bz2", ".bzip2", ".xz", ".zst"}
# A workbook is a ZIP or an OLE file. Whether this one is a workbook shows when it is opened.
_WORKBOOKS = {".xlsx", ".xls", ".ods", ".zip", ".doc"}
# puremagic knows neither Parquet nor captures with nanoseconds.
_SIGNATURES: dict[Kind, bytes] = {
    "parquet": rb"PAR1",
    "capture": rb"\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)|(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1"
    rb"|\n\r\r\n.{4}(\x1a\x2b\x3c\x4d|\x4d\x3c\x2b\x1a)",
}
_WIDE_ENCODINGS = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]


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


def _encoding_of(path: Path) -> str:
    """Judged by the first lines that are not plain ASCII, since only they can tell."""
    head = head_of(path, 128)
    is_wide = b"\0" in head[:32] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
        sample = head if is_wide else next((each for each in blocks if not each.isascii()), b"")
    # A table of figures looks a mess to the library, so no mess may rule an encoding out.
    candidates = _WIDE_ENCODINGS if is_wide else ["utf_8"]
    best = from_bytes(sample, cp_isolation=candidates, threshold=1000).best()
    return best.encoding if best else "cp1252"


def _as_text(path: Path, scratch: Path) -> Unpacked | None:
    encoding = _encoding_of(path)
    if encoding in _WIDE_ENCODINGS:
        texts = codecs.iterdecode(blocks_of(path), encoding)
        try:
            path = _written((text.encode() for text in texts), scratch / "utf-8")
        except UnicodeError:
            return None
    if re.search(rb"[\0-\x08]", head_of(path, 32)):
        return None
    return Unpacked(path, "text", "cp1252" if encoding == "cp1252" else "utf-8-sig")


def unpack(path: Path, *, scratch: Path, max_bytes: int | None) -> Unpacked:
    """The file as the readers take it. Copies are made in `scratch`, and only where needed."""
    if _types_of(path).keys() & _COMPRESSED:
        # By its number, since xopen would trust the name's ending above the content.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
            path = _written(decompressed(file, max_bytes=max_bytes), scratch / "unpacked")
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head_of(path, 16), re.DOTALL):
            return Unpacked(path, kind)
    types = _types_of(path)
    if types.keys() & _WORKBOOKS:
        return Unpacked(path, "workbook")
    if not types.keys() & {".pdf", ".xml", ".tar"} and (text := _as_text(path, scratch)):
        return text
    what = f"it looks like this: {next(iter(types.values()))}" if types else "it is not text"
    raise FileError(f"{what}; unpack it if it is an archive, or else save the table as CSV")
