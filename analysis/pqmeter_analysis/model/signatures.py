"""What a signature scheme is called, however a tool spells it, and whether it is post-quantum."""

import re
from importlib import resources

_TABLE = resources.files("pqmeter_analysis.model").joinpath("signatures.def").read_text("utf-8")
_KEYS = re.findall(r'(?m)^KEY\("([\w-]+)", +FAMILY_(\w+), +"(\w+)", +(\w+)', _TABLE)
_SCHEMES = [
    *((scheme, code, family) for _, family, scheme, code in _KEYS),
    *re.findall(r'(?m)^SCHEME\("(\w+)", (\w+), FAMILY_(\w+)', _TABLE),
]
# These also tell the kind of a name that is not in the table, such as a certificate's algorithm.
_POST_QUANTUM = re.compile("mldsa|slhdsa|falcon|fndsa|dilithium|sphincs")
_CLASSICAL = re.compile("rsa|ecdsa|ed25519|ed448|sm2|^dsa")

SCHEMES = tuple(dict.fromkeys(scheme for scheme, _, _ in _SCHEMES))

ML_DSA_BYTES = {"ML-DSA-44": (1312, 2420), "ML-DSA-65": (1952, 3309), "ML-DSA-87": (2592, 4627)}
"""The public key and the signature (FIPS 204, table 2)."""
_P256_KEY_BYTES, _P256_SIGNATURE_BYTES = 65, 71


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_NAMES: dict[str, str] = {_plain(name): scheme for name, _, scheme, _ in _KEYS} | {
    _plain(spelling): scheme for scheme, code, _ in _SCHEMES for spelling in (scheme, code)
}


def canonical_signature(name: str) -> str:
    """TLS's name for a scheme. One that we do not know keeps the name that it came with.

    >>> [canonical_signature(each) for each in ("ML-DSA-65", "0x0403", "new")]
    ['mldsa65', 'ecdsa_secp256r1_sha256', 'new']
    """
    return _NAMES.get(_plain(name), name)


def is_post_quantum_signature(name: str) -> bool:
    return bool(_POST_QUANTUM.search(_plain(canonical_signature(name))))


def is_classical_signature(name: str) -> bool:
    """Whether a signature is known to be classical. An unknown name is neither kind."""
    is_named = _CLASSICAL.search(_plain(canonical_signature(name)))
    return bool(is_named) and not is_post_quantum_signature(name)


def added_by_ml_dsa(name: str, *, certificates: int) -> int:
    """Bytes that a chain of this ML-DSA adds to a handshake, against one of ECDSA P-256.

    Each certificate that is sent holds a key and a signature, and the handshake has one signature.

    >>> [added_by_ml_dsa(name, certificates=2) for name in ML_DSA_BYTES]
    [9541, 13488, 18722]
    """
    key, signature = ML_DSA_BYTES[name]
    more = signature - _P256_SIGNATURE_BYTES
    return certificates * (key - _P256_KEY_BYTES + more) + more
