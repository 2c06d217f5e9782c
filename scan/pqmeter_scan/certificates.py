"""Reads the certificates that a server sent."""

import base64
import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_SLH_DSA = [
    f"{digest}-{bits}{speed}"
    for digest in ("SHA2", "SHAKE")
    for bits in (128, 192, 256)
    for speed in "sf"
]
# As `openssl x509 -text` names them. The arc of NIST's signatures is 2.16.840.1.101.3.4.3.
_ALGORITHMS = {
    "1.2.840.113549.1.1.4": "md5WithRSAEncryption",
    "1.2.840.113549.1.1.5": "sha1WithRSAEncryption",
    "1.2.840.113549.1.1.10": "rsassaPss",
    "1.2.840.113549.1.1.11": "sha256WithRSAEncryption",
    "1.2.840.113549.1.1.12": "sha384WithRSAEncryption",
    "1.2.840.113549.1.1.13": "sha512WithRSAEncryption",
    "1.2.840.10045.4.1": "ecdsa-with-SHA1",
    "1.2.840.10045.4.3.2": "ecdsa-with-SHA256",
    "1.2.840.10045.4.3.3": "ecdsa-with-SHA384",
    "1.2.840.10045.4.3.4": "ecdsa-with-SHA512",
    "1.3.101.112": "ED25519",
    "1.3.101.113": "ED448",
    "1.3.9999.3.11": "Falcon-512",
    "1.3.9999.3.14": "Falcon-1024",
    **{f"2.16.840.1.101.3.4.3.{17 + n}": f"ML-DSA-{name}" for n, name in enumerate((44, 65, 87))},
    **{f"2.16.840.1.101.3.4.3.{20 + n}": f"SLH-DSA-{name}" for n, name in enumerate(_SLH_DSA)},
}
_CURVES = {"secp256r1": "P256", "secp384r1": "P384", "secp521r1": "P521"}


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """`signature` is the issuer's algorithm. A malformed one has only `bytes` and `sha256`."""

    subject: str | None = None
    issuer: str | None = None
    key: str | None = None
    signature: str | None = None
    bytes: int
    not_after: str | None = None
    sha256: str


@lru_cache(maxsize=1024)
def certificates_in(message_base64: str, *, tls13: bool) -> tuple[Certificate, ...]:
    """Those of a Certificate message, the leaf first."""
    return tuple(map(_read, _entries(base64.b64decode(message_base64), tls13)))


def _entries(message: bytes, tls13: bool) -> Iterator[bytes]:
    """RFC 8446, section 4.4.2. TLS 1.2 has neither the request's context nor extensions."""
    at = 4 + (1 + int.from_bytes(message[4:5]) if tls13 else 0) + 3
    while at < len(message):
        end = at + 3 + int.from_bytes(message[at : at + 3])
        yield message[at + 3 : end]
        at = end + (2 + int.from_bytes(message[end : end + 2]) if tls13 else 0)


def _read(der: bytes) -> Certificate:
    digest = hashlib.sha256(der).hexdigest()
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as of a negative serial number.
            read = x509.load_der_x509_certificate(der)
            return Certificate(
                subject=read.subject.rfc4514_string(),
                issuer=read.issuer.rfc4514_string(),
                key=_key_of(read),
                signature=_name(read.signature_algorithm_oid),
                bytes=len(der),
                not_after=f"{read.not_valid_after_utc:%Y-%m-%dT%H:%M:%SZ}",
                sha256=digest,
            )
    except (ValueError, TypeError, KeyError, x509.InvalidVersion):
        return Certificate(bytes=len(der), sha256=digest)


def _name(algorithm: x509.ObjectIdentifier) -> str:
    return _ALGORITHMS.get(algorithm.dotted_string, algorithm.dotted_string)


def _key_of(certificate: x509.Certificate) -> str:
    try:
        key = certificate.public_key()
    except (UnsupportedAlgorithm, ValueError):
        key = None
    if isinstance(key, rsa.RSAPublicKey):
        return f"RSA-{key.key_size}"
    if isinstance(key, ec.EllipticCurvePublicKey):
        return f"ECDSA-{_CURVES.get(key.curve.name, key.curve.name)}"
    return _name(certificate.public_key_algorithm_oid).replace("ED", "Ed")
