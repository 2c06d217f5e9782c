"""What a key exchange group is called, however a tool spells it, and whether it is post-quantum."""

import re

# IANA's TLS Supported Groups: our name for each, its code point, and what other tools call it.
_GROUPS: tuple[tuple[str, int, tuple[str, ...]], ...] = (
    ("X25519", 0x001D, ("curve25519",)),
    ("X448", 0x001E, ("curve448",)),
    ("P-256", 0x0017, ("secp256r1", "prime256v1", "CurveP256", "nistp256")),
    ("P-384", 0x0018, ("secp384r1", "CurveP384", "nistp384")),
    ("P-521", 0x0019, ("secp521r1", "CurveP521", "nistp521")),
    ("brainpoolP256r1tls13", 0x001F, ()),
    ("brainpoolP384r1tls13", 0x0020, ()),
    ("brainpoolP512r1tls13", 0x0021, ()),
    ("ffdhe2048", 0x0100, ()),
    ("ffdhe3072", 0x0101, ()),
    ("ffdhe4096", 0x0102, ()),
    ("ffdhe6144", 0x0103, ()),
    ("ffdhe8192", 0x0104, ()),
    ("MLKEM512", 0x0200, ()),
    ("MLKEM768", 0x0201, ()),
    ("MLKEM1024", 0x0202, ()),
    ("SecP256r1MLKEM512", 0x11E9, ("p256_mlkem512",)),
    ("MLKEM512X25519", 0x11EA, ()),
    ("SecP256r1MLKEM768", 0x11EB, ("p256_mlkem768",)),
    ("X25519MLKEM768", 0x11EC, ("MLKEM768X25519",)),
    ("SecP384r1MLKEM1024", 0x11ED, ("p384_mlkem1024",)),
    ("X25519Kyber768Draft00", 0x6399, ("x25519_kyber768",)),
    ("SecP256r1Kyber768Draft00", 0x639A, ("p256_kyber768", "P256Kyber768Draft00")),
)
_KEM = re.compile(r"mlkem|kyber|bike|frodo|sntrup|hrss|sike|hqc|cecpq|mceliece")
_CURVE = re.compile(r"x25519|x448|p(256|384|521)|secp\d+[rk]1|brainpoolp\d+r1(tls13)?|ffdhe\d+")


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_NAMES = {
    _plain(spelling): name
    for name, code, aliases in _GROUPS
    for spelling in (name, *aliases, str(code), f"{code:#x}", f"{code:#06x}")
}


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
    return bool(_KEM.search(_plain(canonical_group(name))))


def is_classical(name: str) -> bool:
    """Whether a group is known to be classical. An unknown name is neither kind."""
    return bool(_CURVE.fullmatch(_plain(canonical_group(name))))
