"""The grammar of quantities in C, against the one in Python."""

import ctypes
import itertools

import pytest

from pqmeter_analysis.model import quantities
from tests.probes.programs import ROOT, output_of

NUMBERS = ["", "0", "0.0", "7", "007", "1.5", ".25", "3.", ".", "1.2.3", "1,5", "-1", "+1", "1e3"]
NUMBERS += ["0x10", "inf", "nan", "0.0005", "9" * 15, "9" * 19, "٣", " 2", "\t2"]
UNITS = [
    "us",
    "µs",
    "μs",
    "ms",
    "s",
    "m",
    "h",
    "d",
    "min",
    "ns",
    "b",
    "kb",
    "mb",
    "gb",
    "kib",
    "mib",
    "gib",
    "k",
    "tb",
    "%",
    "%%",
    "e3",
]
UNITS += [f"{size}{unit}" for size in ("", *"kmg") for unit in ("bit", "bit/s", "bps", "Bps")]
TEXTS = [
    f"{number}{gap}{spelled}{end}"
    for number, gap, unit, end in itertools.product(
        NUMBERS, ("", " "), ["", *UNITS], ("", " ", " x")
    )
    for spelled in {unit, unit.upper(), unit.title(), unit[:1].upper() + unit[1:]}
]


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    library, probes = tmp_path_factory.mktemp("quantity") / "quantity.so", ROOT / "probes"
    source = probes / "program/quantity.c"
    output_of(
        "cc", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{probes}", "-o", library, source, "-lm"
    )
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize(
    ("name", "kind", "in_python", "factor"),
    [
        ("parse_count", ctypes.c_int64, quantities.whole_number, 1),
        ("parse_number", ctypes.c_double, quantities.number, 1),
        ("parse_bytes", ctypes.c_int64, quantities.size_bytes, 1),
        ("parse_duration", ctypes.c_int64, quantities.seconds, 1e9),
        ("parse_rate", ctypes.c_double, quantities.bits_per_second, 1),
        ("parse_percentage", ctypes.c_double, quantities.share, 1),
    ],
)
def test_c_and_python_accept_the_same_texts_with_the_same_values(
    name, kind, in_python, factor, in_c
):
    parse, value, accepted = getattr(in_c, name), kind(), 0
    parse.restype = ctypes.c_bool
    for text in TEXTS:
        if parse(text.encode(), ctypes.byref(value)):
            slack = 0.51 if factor > 1 else 0  # C keeps whole nanoseconds.
            assert in_python(text) * factor == pytest.approx(value.value, 1e-12, slack), text
            accepted += 1
        else:
            with pytest.raises(ValueError, match="must be"):
                in_python(text)
    assert accepted >= 4


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (quantities.seconds, "500", 500),
        (quantities.seconds, "200 µs", 0.0002),
        (quantities.seconds, "5M", 300),
        (quantities.size_bytes, "1GiB", 2**30),
        (quantities.size_bytes, "0.1KiB", 102),
        (quantities.bits_per_second, "1 Mbit/s", 1e6),
        (quantities.bits_per_second, "2MBPS", 2e6),
        (quantities.share, "0", 0),
    ],
)
def test_a_released_spelling_keeps_its_value(parse, text, value):
    assert parse(text) == pytest.approx(value)
