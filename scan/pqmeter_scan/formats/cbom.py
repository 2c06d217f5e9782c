"""A scan as a CycloneDX cryptography bill of materials.

Each endpoint is a protocol for each transport that answers. It depends on its algorithms and its
certificates, which are listed once however many endpoints share them.
"""

import re
from datetime import datetime
from importlib.metadata import version

from cyclonedx.model import Property, crypto
from cyclonedx.model.bom import Bom
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.dependency import Dependency
from cyclonedx.output.json import JsonV1Dot7

from pqmeter_analysis.model.groups import is_classical, is_post_quantum
from pqmeter_analysis.model.signatures import canonical_signature, is_classical_signature
from pqmeter_scan.certificates import Certificate
from pqmeter_scan.findings import Endpoint, Finding, Scan

# NIST's categories, from FIPS 203 and 204. What a quantum computer breaks has 0.
_CATEGORIES = {
    **{"mlkem512": 1, "mlkem768": 3, "mlkem1024": 5},
    **{"mldsa44": 2, "mldsa65": 3, "mldsa87": 5},
}


def render(scan: Scan) -> str:
    assets = _Assets()
    for endpoint in scan.endpoints:
        for result in endpoint.judged:
            if result.whole.tls_version:
                assets.protocol(endpoint, result.whole, is_quic=result is endpoint.quic)
    bom = Bom(components=assets.components.values(), dependencies=assets.dependencies)
    bom.metadata.timestamp = scan.scanned_at
    bom.metadata.tools.components.add(Component(name="pqmeter", version=version("pqmeter")))
    return f"{JsonV1Dot7(bom).output_as_string(indent=2)}\n"


class _Assets:
    def __init__(self) -> None:
        self.components: dict[str, Component] = {}
        self.dependencies: list[Dependency] = []

    def _add(
        self, reference: str, name: str, details: crypto.CryptoProperties, *parts: Component
    ) -> Component:
        if reference not in self.components:
            kind = ComponentType.CRYPTOGRAPHIC_ASSET
            added = Component(type=kind, bom_ref=reference, name=name, crypto_properties=details)
            self.components[reference] = added
            needed = (Dependency(part.bom_ref) for part in parts)
            self.dependencies.append(Dependency(added.bom_ref, needed))
        return self.components[reference]

    def _algorithm(
        self, name: str, primitive: crypto.CryptoPrimitive, is_broken: bool
    ) -> Component:
        plain = re.sub(r"\W", "", name.lower())
        category = next((level for part, level in _CATEGORIES.items() if part in plain), None)
        details = crypto.CryptoProperties(
            asset_type=crypto.CryptoAssetType.ALGORITHM,
            algorithm_properties=crypto.AlgorithmProperties(
                primitive=primitive, nist_quantum_security_level=0 if is_broken else category
            ),
        )
        return self._add(f"algorithm/{name}", name, details)

    def _group(self, name: str) -> Component:
        kinds = crypto.CryptoPrimitive
        primitive = kinds.KEM if is_post_quantum(name) else kinds.KEY_AGREE
        return self._algorithm(name, primitive, is_classical(name))

    def _signature(self, name: str) -> Component:
        name = re.sub(r"^mldsa", "ML-DSA-", name)
        is_broken = is_classical_signature(canonical_signature(name))
        return self._algorithm(name, crypto.CryptoPrimitive.SIGNATURE, is_broken)

    def _certificate(self, certificate: Certificate) -> Component:
        signature, key = (
            self._signature(name) if name else None
            for name in (certificate.signature, certificate.key)
        )
        expiry = certificate.not_after
        details = crypto.CryptoProperties(
            asset_type=crypto.CryptoAssetType.CERTIFICATE,
            certificate_properties=crypto.CertificateProperties(
                subject_name=certificate.subject,
                issuer_name=certificate.issuer,
                not_valid_after=datetime.fromisoformat(expiry) if expiry else None,
                signature_algorithm_ref=signature.bom_ref if signature else None,
                subject_public_key_ref=key.bom_ref if key else None,
                certificate_format="X.509",
            ),
        )
        name = certificate.subject or certificate.sha256
        parts = filter(None, (signature, key))
        return self._add(f"certificate/{certificate.sha256}", name, details, *parts)

    def protocol(self, endpoint: Endpoint, finding: Finding, *, is_quic: bool) -> None:
        parts = [self._group(name) for name in (finding.browser_group, *finding.groups) if name]
        for chain in finding.chains:
            parts += [self._signature(chain.signature)] if chain.signature else []
            parts += map(self._certificate, chain.certificates)
        suites = [crypto.ProtocolPropertiesCipherSuite(name=finding.cipher)] * bool(finding.cipher)
        details = crypto.CryptoProperties(
            asset_type=crypto.CryptoAssetType.PROTOCOL,
            protocol_properties=crypto.ProtocolProperties(
                type=crypto.ProtocolPropertiesType.TLS,
                version=(finding.tls_version or "").removeprefix("TLSv"),
                cipher_suites=suites,
            ),
        )
        transport = "quic" if is_quic else "tcp"
        added = self._add(f"{transport}/{endpoint.target}", endpoint.target, details, *parts)
        facts = {
            "transport": transport,
            "status": finding.status,
            "authentication": finding.authentication,
            "ready": str(endpoint.is_ready).lower(),
        }
        added.properties.update(
            Property(name=f"pqmeter:{name}", value=value) for name, value in facts.items() if value
        )
