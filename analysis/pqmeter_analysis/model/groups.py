"""What a key exchange group is called, however a tool spells it, and whether it is post-quantum."""

import re
from importlib import resources

_TABLE = resources.files("pqmeter_analysis.model").joinpath("groups.def").read_text("utf-8")
_GROUPS = [
    (name, int(code, 0), kind == "POST_QUANTUM")
    for kind, name, code in re.findall(
        r'(?m)^(?:OTHER_)?(CLASSICAL|POST_QUANTUM)\("?([\w-]+)"?, +(\w+)', _TABLE
    )
]
_IS_POST_QUANTUM: dict[str, bool] = {name: is_kem for name, _, is_kem in _GROUPS}
# Below this, a bare number is more likely an arm's name than one of the curves that TLS retired.
_LEAST_DECIMAL_CODE = 23
# For names that are not in the table.
_KEM = re.compile(r"mlkem|kyber|bike|frodo|sntrup|hrss|sike|hqc|cecpq|mceliece")


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_NAMES: dict[str, str] = {
    _plain(spelling): name
    for name, code, _ in _GROUPS
    for spelling in (
        name,
        f"{code:#x}",
        f"{code:#06x}",
        *[str(code)] * (code >= _LEAST_DECIMAL_CODE),
    )
} | {_plain(alias): name for alias, name in re.findall(r'(?m)^ALIAS\("(.+)", "(.+)"', _TABLE)}


def canonical_group(name: str) -> str:
    """Our name for a group. One that we do not know keeps the name that it came with.

    >>> [canonical_group(each) for each in ("0x11ec", "4588", "x25519_mlkem768", "prime256v1")]
    ['X25519MLKEM768', 'X25519MLKEM768', 'X25519MLKEM768', 'P-256']
    """
    return _NAMES.get(_plain(name), name)


def is_known_group(name: str) -> bool:
    return _plain(name) in _NAMES


def is_same_group(one: str, other: str) -> bool:
    return _plain(canonical_group(one)) == _plain(canonical_group(other))


def is_post_quantum(name: str) -> bool:
    """Whether a group is a post-quantum KEM, alone or in a hybrid.

    >>> is_post_quantum("0x11ec"), is_post_quantum("p256_bikel1"), is_post_quantum("secp256r1")
    (True, True, False)
    """
    return _IS_POST_QUANTUM.get(canonical_group(name), bool(_KEM.search(_plain(name))))


def is_classical(name: str) -> bool:
    """Whether a group is known to be classical. An unknown name is neither kind."""
    return not _IS_POST_QUANTUM.get(canonical_group(name), True)
