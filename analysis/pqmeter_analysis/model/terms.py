"""Names and limits that the store and the analysis share."""

FAILED = 2**44 - 1
"""The duration, in nanoseconds, that stands for a failure. It is longer than any real one."""

ABSENT = -1
"""A time or a round trip that a record does not have."""

UNITS = 128
"""How many buckets of clients, or at most how many blocks of time, are resampled."""

FEW_VALUES = 100
"""A label with more may name clients or sessions, and not kinds of them."""

MAX_ARMS = 1000
MAX_SEGMENTS = 1000
MAX_ARMS_IN_SEGMENTS = 8192
MAX_LISTED_PATHS = 1000

UNKNOWN_ARM = "unknown"
"""The arm of connections that failed before they showed one."""

MESSAGES = (
    "client_hello",
    "server_hello",
    "certificate",
    "certificate_verify",
    "client_certificate",
    "handshake_sent",
    "handshake_received",
)
KEM_OPERATIONS = ("keygen", "encaps", "decaps")

TIME, ROUND_TRIP, PERIOD, CLIENT, PATH = "ts", "rtt_us", "period", "client", "path"
SEARCHED_FIELDS = ("target", "vantage", "os", "device", "country", "asn", "ip_version", "transport")
"""The fields that say who connected to what. Where several pick out the same connections, the
first names them."""
SETTLED_FIELDS = (*SEARCHED_FIELDS, "tls_version", "resumed")
"""The fields that are settled before the key exchange."""
