"""The record, version 1: its fields, their types and their limits."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

VERSION = 1

MAX_LINE_BYTES = 64 * 1024
MAX_TEXT_BYTES = 1024
MAX_LABELS = 64
MAX_LABEL_NAME_BYTES = 64
# Four hours. The report's queries pack a duration in nanoseconds into 44 bits.
MAX_DURATION_US = 4 * 3600 * 10**6
MAX_COUNT = 2**32 - 1
MIN_SAMPLE_RATE = 1e-9
# Names appear in URLs and file names, where "." and ".." mean something else.
EXPERIMENT_PATTERN = r"^[A-Za-z0-9._-]{1,64}$"
RESERVED_EXPERIMENTS = (".", "..")

PHASES = ("connect_us", "handshake_us", "ttfb_us", "ttlb_us")
METRICS = ("handshake", "ttlb", "ttfb", "connect")
"""Where no metric is named, results are of the first of these that the records have."""
SIDES = ("client", "server")
TRANSPORTS = ("tcp", "quic")
ORIGINS = ("measured", "emulated", "relay", "simulated", "imported")
OUTCOMES = (
    "ok",
    "dns",
    "unreachable",
    "refused",
    "timeout",
    "reset",
    "closed",
    "alert",
    "certificate",
    "too_large",
    "protocol",
    "http",
    "other",
    "local",
)

Kind = Literal["text", "count", "duration", "share", "flag", "uuid", "time", "labels"]


@dataclass(frozen=True)
class Field:
    """One field of a record. A field that is neither required nor defaulted may be null."""

    name: str
    kind: Kind
    required: bool = False
    default: str | float | None = None
    choices: tuple[str, ...] | tuple[int, ...] = ()


FIELDS: tuple[Field, ...] = (
    Field("v", "count", required=True, choices=(VERSION,)),
    Field("id", "uuid", required=True),
    Field("ts", "time"),
    Field("experiment", "text", required=True),
    Field("run", "text"),
    Field("arm", "text", required=True),
    Field("baseline", "text"),
    Field("side", "text", default="client", choices=SIDES),
    Field("origin", "text", choices=ORIGINS),
    Field("sample_rate", "share", default=1.0),
    Field("probe_version", "text"),
    Field("labels", "labels"),
    Field("vantage", "text"),
    Field("target", "text"),
    Field("target_address", "text"),
    Field("client", "text"),
    Field("os", "text"),
    Field("arch", "text"),
    Field("device", "text"),
    Field("country", "text"),
    Field("asn", "count"),
    Field("subnet", "text"),
    Field("ip_version", "count", choices=(4, 6)),
    Field("transport", "text", choices=TRANSPORTS),
    Field("tls_version", "text"),
    Field("offered_group", "text"),
    Field("negotiated_group", "text"),
    Field("group_id", "count"),
    Field("hello_retry", "flag"),
    Field("resumed", "flag"),
    Field("cipher", "text"),
    Field("signature", "text"),
    Field("chain_length", "count"),
    Field("offered_signature", "text"),
    Field("client_signature", "text"),
    Field("outcome", "text", required=True, choices=OUTCOMES),
    Field("error", "text"),
    Field("alert", "text"),
    Field("dns_us", "duration"),
    Field("connect_us", "duration"),
    Field("handshake_us", "duration"),
    Field("ttfb_us", "duration"),
    Field("ttlb_us", "duration"),
    Field("keygen_us", "duration"),
    Field("encaps_us", "duration"),
    Field("decaps_us", "duration"),
    Field("client_hello_bytes", "count"),
    Field("server_hello_bytes", "count"),
    Field("certificate_bytes", "count"),
    Field("certificate_verify_bytes", "count"),
    Field("client_certificate_bytes", "count"),
    Field("handshake_bytes_sent", "count"),
    Field("handshake_bytes_received", "count"),
    Field("requests", "count"),
    Field("body_bytes", "count"),
    Field("rtt_us", "duration"),
    Field("mss", "count"),
    Field("segments_sent", "count"),
    Field("segments_received", "count"),
    Field("retransmits", "count"),
    Field("out_of_order", "count"),
    Field("kem_path", "text"),
)

FIELD_BY_NAME = {field.name: field for field in FIELDS}

_DTYPES: dict[Kind, pl.DataType] = {
    "text": pl.String(),
    "count": pl.UInt32(),
    "duration": pl.Float64(),
    "share": pl.Float64(),
    "flag": pl.Boolean(),
    "uuid": pl.String(),
    "time": pl.Datetime("us", "UTC"),
    # A JSON object of strings, as text, or null for none: Polars has no fast map type.
    "labels": pl.String(),
}

SCHEMA = pl.Schema({field.name: _DTYPES[field.kind] for field in FIELDS})
"""A batch of valid records."""
