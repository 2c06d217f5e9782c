"""Finds which of a policy's rules one address misses, by offering it each thing alone."""

from collections.abc import Callable
from dataclasses import replace

from pqmeter_analysis.model.groups import is_post_quantum
from pqmeter_analysis.model.signatures import canonical_signature, is_post_quantum_signature
from pqmeter_scan.answers import Answer, Ask, inquire
from pqmeter_scan.authentication import chain_of
from pqmeter_scan.examination import SAMPLES, Contact
from pqmeter_scan.findings import Finding
from pqmeter_scan.hellos import EVERY_CLASSICAL_GROUP, Hello, Hellos, old_hello
from pqmeter_scan.policy import ANSWERS, CONNECT, HYBRID_AT_ONCE, KINDS, Policy, Rule


async def with_unmet(
    finding: Finding, ask: Ask, contact: Contact | None, hellos: Hellos, policy: Policy
) -> Finding:
    if contact is None and finding.status != "tls12_only":
        return replace(finding, unmet=(ANSWERS,))
    browsers = {
        CONNECT: finding.browsers_connect,
        HYBRID_AT_ONCE: finding.status == "post_quantum",
    }
    unmet = [code for code in policy.browsers if not browsers[code]]
    judge = _Judge(finding, ask, contact.hello if contact else hellos.small, hellos, policy)
    for rule in policy.rules:
        # QUIC has TLS 1.3 alone, so the rules on what came before are for TCP.
        if not (hellos.quic and _is_old(rule)) and await judge.accepts(rule) != rule.is_required:
            unmet.append(rule.code)
    return replace(finding, unmet=tuple(unmet))


def _is_old(rule: Rule) -> bool:
    is_old_version = rule.table == "versions" and rule.name != "TLSv1.3"
    return is_old_version or "_WITH_" in rule.name or "pkcs1" in rule.name


class _Judge:
    """What the scan has seen already is not asked again, unless the endpoint's servers differ."""

    def __init__(
        self, finding: Finding, ask: Ask, usual: Hello, hellos: Hellos, policy: Policy
    ) -> None:
        self._finding, self._ask, self._hellos, self._policy = finding, ask, hellos, policy
        self._usual = usual.signed(()) if finding.chain("post_quantum") else usual
        self._is_steady = finding.status != "mixed"

    async def accepts(self, rule: Rule) -> bool:
        """A required thing must come every time, and a forbidden one counts if it ever does."""
        check = {
            "versions": self._version,
            "groups": self._group,
            "signatures": self._signature,
            "ciphers": self._cipher,
        }[rule.table]
        found = [await check(rule) for _ in range(1 if self._is_steady else SAMPLES)]
        return all(found) if rule.is_required else any(found)

    async def _gets(self, hello: Hello, is_it: Callable[[Answer], bool] = lambda _: True) -> bool:
        answer = await inquire(self._ask, hello)
        return answer.worked and is_it(answer)

    async def _gets_in_tls12(self, hello: Hello, is_it: Callable[[Answer], bool]) -> bool:
        return not self._hellos.quic and await self._gets(replace(hello, tls="1.2"), is_it)

    async def _version(self, rule: Rule) -> bool:
        if self._is_steady and rule.name == self._finding.tls_version:
            return True
        if rule.name == "TLSv1.3":
            return await self._gets(replace(self._usual, tls="1.3"))
        return await self._gets(old_hello(rule.name.removeprefix("TLSv")))

    async def _group(self, rule: Rule) -> bool:
        name, accepted = rule.name, self._finding.groups
        if name == "post_quantum" or is_post_quantum(name):
            groups = tuple(group for group in accepted if name in (group, "post_quantum"))
            if not groups or self._is_steady or not rule.is_required:
                return bool(groups)
            return await self._gets(self._hellos.only(*groups).signed(self._usual.signatures))

        def is_it(answer: Answer) -> bool:
            return name in ("classical", answer.group)

        groups = EVERY_CLASSICAL_GROUP if name == "classical" else (name,)
        hello = self._hellos.only(*groups).signed(self._usual.signatures)
        return await self._gets(hello) or await self._gets_in_tls12(hello.signed(()), is_it)

    async def _cipher(self, rule: Rule) -> bool:
        if self._is_steady and rule.name == self._finding.cipher:
            return True
        if _is_old(rule):
            return await self._gets(old_hello(cipher=rule.name))
        return await self._gets(replace(self._usual, tls="1.3", cipher=rule.name))

    async def _signature(self, rule: Rule) -> bool:
        finding, name = self._finding, rule.name
        post_quantum = finding.chain("post_quantum")
        if name == "classical":
            is_partial = finding.authentication == "partial" and not rule.is_required
            return bool(finding.chain("classical")) or is_partial
        if name == "post_quantum":
            return bool(post_quantum and not (rule.is_required and post_quantum.not_post_quantum))
        hello = self._usual.signed((name,))
        if is_post_quantum_signature(name):
            return await self._post_quantum_signature(rule, hello)

        def is_it(answer: Answer) -> bool:
            return answer.signature == name

        return await self._gets(hello, is_it) or await self._gets_in_tls12(
            old_hello().signed((name,)), is_it
        )

    async def _post_quantum_signature(self, rule: Rule, hello: Hello) -> bool:
        """A required one is worth little under a weaker issuer, so the whole chain counts."""
        chain = self._finding.chain("post_quantum")
        if chain is None:
            return False
        if not self._is_steady or chain.signature != rule.name:
            if not (answer := await inquire(self._ask, hello)).worked:
                return False
            chain = chain_of(answer)
        required = {each.name for each in self._policy.rules if each.is_required} - set(KINDS)
        issuers = {canonical_signature(each.signature or "") for each in chain.certificates}
        return not rule.is_required or issuers <= required
