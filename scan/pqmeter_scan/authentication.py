"""Finds which certificate chains one address has, and whether it asks for the client's."""

from dataclasses import replace

from pqmeter_analysis.model.signatures import is_post_quantum_signature
from pqmeter_scan.answers import Answer, Ask, inquire, insist
from pqmeter_scan.certificates import certificates_in
from pqmeter_scan.examination import Contact
from pqmeter_scan.findings import Authentication, Chain, Finding, Offer
from pqmeter_scan.hellos import (
    BROWSER_SIGNATURES,
    CLASSICAL_SIGNATURES,
    ML_DSA,
    POST_QUANTUM_SIGNATURES,
    old_hello,
)

_NOT_PREFERRED = (
    "It gives its post-quantum chain only to a client that offers no classical signature, so "
    "Chromium gets the classical one."
)


async def with_chains(finding: Finding, ask: Ask, contact: Contact, *, ml_dsa: bool) -> Finding:
    """`ml_dsa` is whether the probe can offer it. If not, `authentication` stays unknown."""
    classical, post_quantum = contact.answer, None
    if _is_post_quantum(contact.answer):
        post_quantum = contact.answer
        classical = await inquire(ask, contact.hello.signed(CLASSICAL_SIGNATURES))
    has_classical = classical.worked and not _is_post_quantum(classical)
    chromium = failure = None
    if ml_dsa and has_classical:
        chromium, failure = await _as_chromium(ask, contact, classical)
    if chromium and _is_post_quantum(chromium):
        post_quantum = chromium
    elif chromium and chromium.tls_version == "TLSv1.3":
        alone = await inquire(ask, contact.hello.signed(POST_QUANTUM_SIGNATURES))
        if _is_post_quantum(alone):
            post_quantum, finding = alone, finding.noting(_NOT_PREFERRED)

    answers = [each for each in (post_quantum, classical if has_classical else None) if each]
    shown = chromium or contact.answer
    finding = replace(
        finding,
        chains=tuple(map(chain_of, answers)),
        signature=shown.signature,
        chain_length=shown.chain_length,
        certificate_bytes=shown.certificate_bytes,
    ).noting(*(note for answer in answers for note in _flaws(answer)))
    if not finding.has_browser_chain:
        finding = replace(finding, browser_group=None)
        if has_classical and classical.signature:
            finding = finding.noting(f"It signs with {classical.signature}, which Chromium lacks.")
    if not ml_dsa:
        return finding
    if has_classical and not (chromium or failure):
        return finding.noting("It stopped answering, so its authentication was not judged.")
    kind, reason = _judge(finding, failure)
    return replace(finding, authentication=kind, authentication_reason=reason)


async def _as_chromium(
    ask: Ask, contact: Contact, classical: Answer
) -> tuple[Answer | None, Answer | None]:
    """The answer to an offer of ML-DSA, or else its failure, if the offer is to blame."""
    usual = BROWSER_SIGNATURES if classical.signature in BROWSER_SIGNATURES else None
    control = contact.hello.signed(usual or CLASSICAL_SIGNATURES)
    hello = control.signed(ML_DSA + control.signatures)

    def is_good(answer: Answer) -> bool:
        return answer.authenticated if classical.authenticated else answer.worked

    if is_good(answer := await insist(ask, hello, is_good)):
        return answer, None
    if not is_good(await insist(ask, control, is_good)):
        return None, None
    answer = await (insist(ask, hello, is_good) if contact.is_flaky else ask(hello))
    return (answer, None) if is_good(answer) else (None, answer)


def _is_post_quantum(answer: Answer) -> bool:
    return answer.worked and is_post_quantum_signature(answer.signature or "")


def chain_of(answer: Answer) -> Chain:
    offered: Offer = "post_quantum" if _is_post_quantum(answer) else "classical"
    certificates = certificates_in(answer.chain, tls13=answer.tls_version == "TLSv1.3")
    return Chain(offered=offered, signature=answer.signature, certificates=certificates)


def _flaws(answer: Answer) -> list[str]:
    whose = "post-quantum chain" if _is_post_quantum(answer) else "chain"
    notes = [
        f"Certificate {number} of its {whose} is malformed."
        for number, each in enumerate(chain_of(answer).certificates, 1)
        if each.signature is None
    ]
    if not answer.authenticated:
        notes.append(f"No handshake completes with its {whose}: {answer.error}.")
    return notes + [f"Its {whose} is not trusted: {answer.distrust}."] * bool(answer.distrust)


def _judge(finding: Finding, failure: Answer | None) -> tuple[Authentication, str]:
    chain, classical = finding.chain("post_quantum"), finding.chain("classical")
    if failure:
        return "breaks", (
            f"It works for a classical client, but fails when ML-DSA is offered: {failure.failure}."
        )
    if chain is None:
        return "classical", "It has no post-quantum chain."
    if weak := chain.not_post_quantum:
        return "partial", (
            f"It signs with {chain.signature}, but a certificate in that chain has "
            f"{weak[0].signature or 'no readable signature'}."
        )
    if classical:
        return "dual", f"It gives {chain.signature} or {classical.signature}, as the client asks."
    if chain.signature in ML_DSA:
        return "post_quantum_only", (
            f"It has only {chain.signature}. Clients without ML-DSA cannot connect: browsers "
            "other than recent Chromium, and programs on OpenSSL before 3.5."
        )
    return "post_quantum_only", f"It has only {chain.signature}, which no browser offers."


async def with_client_certificate(finding: Finding, ask: Ask, contact: Contact) -> Finding:
    """`required` is a refusal in the handshake. nginx refuses only the request that follows."""
    answer = contact.answer
    if not answer.certificate_requested:
        return replace(finding, client_certificate="none")
    if answer.client_certificate_bytes:
        if answer.outcome != "ok":
            finding = finding.noting(f"It does not accept the client certificate: {answer.error}.")
        answer = await insist(ask, replace(contact.hello, has_certificate=False))
    elif answer.outcome != "ok":
        finding = finding.noting(f"It wants a client certificate: {answer.error}.")
    is_required = answer.outcome not in ("ok", "timeout")
    return replace(finding, client_certificate="required" if is_required else "requested")


async def with_old_clients(finding: Finding, ask: Ask, contact: Contact) -> Finding:
    if contact.hello.quic or finding.tls_version != "TLSv1.3":
        return finding
    # TLS 1.2 has no post-quantum signatures.
    if finding.chain("classical") and (await inquire(ask, old_hello())).worked:
        return finding
    return finding.noting("It does not serve clients that have only TLS 1.2.")
