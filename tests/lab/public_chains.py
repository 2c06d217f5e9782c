"""Chains in the shape of the web's: many names, SCTs, and the authorities' usual extensions."""

import os
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_SCT_LIST = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2")


def _key(kind):
    if kind in (256, 384):
        return ec.generate_private_key({256: ec.SECP256R1, 384: ec.SECP384R1}[kind]())
    return rsa.generate_private_key(65537, kind)


def _scts(count):
    """RFC 6962, section 3.3, with random bytes for the logs' ids and signatures."""
    one = b"\0" + os.urandom(40) + b"\0\0\4\3\0\x47" + os.urandom(71)
    body = (len(one).to_bytes(2) + one) * count
    listed = len(body).to_bytes(2) + body
    return x509.UnrecognizedExtension(_SCT_LIST, b"\4\x82" + len(listed).to_bytes(2) + listed)


def public_chain(file, *bits, names=1, sends_root=False):
    """Writes an expired chain. `bits` are of the keys, from the root to the leaf."""
    keys, issued = [_key(each) for each in bits], []
    subjects = [
        x509.Name.from_rfc4514_string(f"CN=Level {level},O=Example Trust Services,C=US")
        for level in range(len(bits))
    ]
    for level, key in enumerate(keys):
        above, is_leaf = max(level - 1, 0), level == len(keys) - 1
        place = x509.UniformResourceIdentifier("http://ca.example.com/issuer.der")
        extensions = [
            x509.BasicConstraints(not is_leaf, None),
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(keys[above].public_key()),
            x509.AuthorityInformationAccess([x509.AccessDescription(x509.OID_CA_ISSUERS, place)]),
        ]
        if is_leaf:
            hosts = [x509.DNSName(f"storefront-{n}.eu-west.example.com") for n in range(names)]
            extensions += [x509.SubjectAlternativeName(hosts), _scts(3)]
        elif level:
            extensions.append(x509.NameConstraints([x509.DNSName("example.com")], None))
        builder = x509.CertificateBuilder(
            *(subjects[above], subjects[level], key.public_key(), x509.random_serial_number()),
            *(datetime(2020, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC)),
        )
        for each in extensions:
            is_critical = isinstance(each, x509.BasicConstraints | x509.NameConstraints)
            builder = builder.add_extension(each, is_critical)
        issued.insert(0, builder.sign(keys[above], hashes.SHA256()))
    sent = issued if sends_root else issued[:-1]
    file.write_bytes(b"".join(each.public_bytes(serialization.Encoding.PEM) for each in sent))
    return sent
