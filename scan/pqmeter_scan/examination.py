"""Finds the key exchange of one address, from as few handshakes as will settle it.

A hello counts as broken only if it fails twice while a different one succeeds in between.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pqmeter_scan.answers import TRIES, Answer, Ask, inquire, insist
from pqmeter_scan.findings import Cause, Finding, Status
from pqmeter_scan.hellos import BROWSER_GROUP, BROWSER_SIGNATURES, Hello, Hellos

# Browser-like hellos in a row. They meet every server behind a balancer that takes this many in
# turn. Of two that it picks at random, they and the split hello miss one once in 64 scans.
SAMPLES = 6
# To tell a server that sometimes fails on large hellos from one that sometimes fails on any.
_TRIAL_HELLOS = 15
_TRIAL_FAILURES = 4

_BREAKS: dict[Cause, str] = {
    "size": "It answers a small hello, but fails on a large one, even with classical groups only",
    "algorithm": "It answers a large classical hello, but fails on one with a post-quantum share",
    "split": "It fails on a hello that arrives in two pieces, as a large one does",
    "late_name": "It fails on a large hello whose server name comes late, as a browser's may",
    "some_connections": "It answers every small hello, but fails on some of the large ones",
}


@dataclass(frozen=True, kw_only=True)
class Contact:
    """A hello that works, and its answer. Further questions are variants of it."""

    hello: Hello
    answer: Answer
    is_flaky: bool


async def examine(ask: Ask, hellos: Hellos) -> tuple[Finding, Contact | None]:
    examination = _Examination(ask, hellos)
    return await examination.run(), examination.contact


def _sentence(error: str | None) -> str:
    return f"{error[0].upper()}{error[1:]}." if error else "It failed."


def _without_handshake(answers: list[Answer]) -> Finding:
    """For an address that took none of these hellos."""
    if old := next((answer for answer in answers if answer.is_old_tls), None):
        reason = f"It has no TLS 1.3, and no older handshake worked either: {old.error}."
        return Finding(status="tls12_only", reason=reason, tls_version=old.tls_version)
    if other := next((answer for answer in answers if answer.outcome == "protocol"), None):
        return Finding(status="not_tls", reason=_sentence(other.error))
    if refusal := next((answer for answer in answers if answer.alert), None):
        reason = (
            f'It refuses every hello with the alert "{refusal.alert}". Check that it serves this '
            "name, and list it by that name and not by its address."
        )
        return Finding(status="not_tls", reason=reason)
    return Finding(status="unreachable", reason=_sentence(answers[-1].failure))


class _Examination:
    def __init__(self, ask: Ask, hellos: Hellos) -> None:
        self._ask, self._hellos = ask, hellos
        # No ML-DSA, which some servers break on. Where this finds nothing in common, it widens.
        self._usual = hellos.browser.signed(BROWSER_SIGNATURES)
        self._samples: list[Answer] = []  # of the usual hello, those that worked
        self._failures: list[Answer] = []  # and those that did not
        self._gaps = 0  # times that it failed again and again
        self._cut_short: Answer | None = None  # a flight that began only for a wider hello
        self._notes: list[str] = []
        self.contact: Contact | None = None

    async def run(self) -> Finding:
        if early := await self._make_contact():
            return early
        for _ in range(SAMPLES - 1):
            if not await self._sample():
                break
        breakage = await self._try_shapes()
        groups = await self._accepted_groups()
        status, reason = await self._judge(groups)
        finding = self._described(status, reason, self._worst_sample(), groups)
        latest = max(self._samples, key=lambda sample: sample.tls_version or "")
        self.contact = Contact(hello=self._usual, answer=latest, is_flaky=bool(self._failures))
        return self._broken(finding, *breakage) if breakage else finding

    def _like_usual(self, hello: Hello) -> Hello:
        return hello.signed(self._usual.signatures)

    async def _insist(
        self, hello: Hello, is_good: Callable[[Answer], bool] = lambda answer: answer.worked
    ) -> Answer:
        return await insist(self._ask, self._like_usual(hello), is_good)

    async def _sample_once(self) -> Answer:
        answer = await self._ask(self._usual)
        (self._samples if answer.worked else self._failures).append(answer)
        return answer

    async def _sample(self) -> bool:
        for _ in range(TRIES + 1):
            if (await self._sample_once()).worked:
                return True
        self._gaps += 1
        return False

    async def _make_contact(self) -> Finding | None:
        """Gets the first sample, or else the finding."""
        first = await self._sample_once()
        if not first.connected and not (first := await self._sample_once()).connected:
            return _without_handshake([first])
        if first.worked:
            return None
        if first.alert and await self._adopt(self._hellos.browser):
            return None
        small = await inquire(self._ask, self._like_usual(self._hellos.small))
        if small.worked:
            return None if await self._sample() else await self._blame_large_hello()
        answers = [first, small]
        # Some servers say by hanging up that they have nothing in common with a hello.
        if any(each.outcome in ("alert", "reset", "closed") for each in answers):
            for hello in (self._hellos.wide, self._like_usual(self._hellos.wide)):
                if await self._adopt(hello):
                    await self._narrow(first)
                    return None
        if first.was_refused and self._cut_short:
            reason = f"It has no classical chain, and fails in another: {self._cut_short.failure}."
            return Finding(
                status="unreachable",
                reason="No handshake completes.",
                authentication="breaks",
                authentication_reason=reason,
            )
        return _without_handshake(answers)

    async def _adopt(self, hello: Hello) -> bool:
        """Makes it the usual hello, if it works."""
        if (answer := await inquire(self._ask, hello)).worked:
            self._usual, self._samples, self._failures = hello, [answer], []
        elif answer.tls_version == "TLSv1.3" and not answer.alert:
            self._cut_short = answer
        return answer.worked

    async def _narrow(self, first: Answer) -> None:
        """The wide hello works. Finds out whether a browser's groups would do as well."""
        if first.alert or not await self._adopt(self._like_usual(self._hellos.browser)):
            self._notes.append("A browser would fail here, since it has no group in common.")

    async def _blame_large_hello(self) -> Finding:
        failure = self._failures[-1]
        if not (small := await self._insist(self._hellos.small)).worked:
            reason = f"It answered once, and then no more: {small.error}. Try a lower --rate."
            return Finding(status="unreachable", reason=reason)
        padded = await self._insist(self._hellos.padded)
        self._failures = []
        hello = self._like_usual(self._hellos.small)
        self.contact = Contact(hello=hello, answer=small, is_flaky=False)
        finding = self._described("classical", "", small, ())
        return self._broken(finding, "algorithm" if padded.worked else "size", failure.error)

    async def _try_shapes(self) -> tuple[Cause, str | None] | None:
        """What it breaks on, if anything, and how."""
        if len(self._failures) > 1 and (error := await self._fails_only_large_hellos()):
            return "some_connections", error
        if self._hellos.quic:  # There, a large hello is always split, and read as a whole.
            return None
        has_name = all(sample.name_matches for sample in self._samples)

        def is_good(answer: Answer) -> bool:
            """A proxy that misses the name may pass the connection to its default server."""
            return answer.worked and (bool(answer.name_matches) or not has_name)

        shapes: dict[Cause, Hello] = {
            "split": replace(self._usual, is_split=True),
            "late_name": self._hellos.late_name,
        }
        for cause, hello in shapes.items():
            if not is_good(answer := await self._insist(hello, is_good)):
                if not await self._sample():
                    self._notes.append("It stopped answering, so split hellos were not judged.")
                    return None
                if not is_good(answer := await self._insist(hello, is_good)):
                    return cause, answer.error or "it sent the certificate of another name"
            if cause == "split":
                self._samples.append(answer)
        return None

    async def _fails_only_large_hellos(self) -> str | None:
        small = self._like_usual(self._hellos.small)
        for _ in range(_TRIAL_HELLOS):
            if not (await self._ask(small)).worked:
                return None
        before = len(self._failures)
        for _ in range(_TRIAL_HELLOS):
            await self._sample_once()
            if len(self._failures) - before == _TRIAL_FAILURES:
                is_up = (await self._ask(small)).worked
                return self._failures[-1].error if is_up else None
        return None

    async def _accepted_groups(self) -> tuple[str, ...]:
        """Offers all that it has not chosen yet, until it chooses none."""
        known = self._hellos.post_quantum_groups
        left = [group for group in known if all(each.group != group for each in self._samples)]
        while left and any(each.tls_version == "TLSv1.3" for each in self._samples):
            answer = await inquire(self._ask, self._like_usual(self._hellos.only(*left)))
            if not answer.worked or answer.group not in left:
                if answer.outcome == "timeout":
                    self._notes.append("It may accept more groups: asking for them timed out.")
                break
            left.remove(answer.group)
        return tuple(group for group in known if group not in left)

    def _is_hybrid(self, answer: Answer) -> bool:
        return answer.worked and answer.group in self._hellos.post_quantum_groups

    def _worst_sample(self) -> Answer:
        return min(self._samples, key=lambda each: (self._is_hybrid(each), not each.hello_retry))

    async def _judge(self, groups: tuple[str, ...]) -> tuple[Status, str]:
        if BROWSER_GROUP in groups and not any(map(self._is_hybrid, self._samples)):
            # Either it prefers a classical group, or only a few of its servers have the hybrid.
            for _ in range(SAMPLES):
                await self._sample_once()
        hybrids, worst = sum(map(self._is_hybrid, self._samples)), self._worst_sample()
        if hybrids and (hybrids < len(self._samples) or self._gaps):
            total = len(self._samples) + len(self._failures)
            return "mixed", f"Only {hybrids} of {total} browser-like connections got a hybrid."
        if hybrids and worst.hello_retry:
            return "after_retry", f"It gives {worst.group}, but only after a HelloRetryRequest."
        if hybrids:
            return "post_quantum", f"It gives {worst.group} at once."
        if groups:
            return await self._judge_unused(groups, worst)
        if any(each.tls_version == "TLSv1.3" for each in self._samples):
            return "classical", "It speaks TLS 1.3, and accepts no post-quantum group."
        return "tls12_only", "It chooses TLS 1.2 when it is offered 1.3 too."

    async def _judge_unused(self, groups: tuple[str, ...], usual: Answer) -> tuple[Status, str]:
        """It accepts these groups, and gives a browser none of them."""
        wide = await self._insist(self._hellos.wide)
        if not self._is_hybrid(wide):
            return "prefers_classical", f"It accepts {groups[0]}, but picks {usual.group} over it."
        if not wide.hello_retry:
            return "mixed", "Only a few connections got a hybrid."
        return "after_retry", (
            f"It gives {wide.group} after a HelloRetryRequest, to a client that supports it. "
            f"A browser gets {usual.group}."
        )

    def _described(
        self, status: Status, reason: str, sample: Answer, groups: tuple[str, ...]
    ) -> Finding:
        notes = list(self._notes)
        if self._failures and status != "mixed":
            total = len(self._samples) + len(self._failures)
            notes.append(
                f"{len(self._failures)} of {total} browser-like connections failed: "
                f"{self._failures[-1].error}."
            )
        has_browser_groups = self._usual.groups == self._hellos.browser.groups
        return Finding(
            status=status,
            reason=reason,
            groups=groups,
            browser_group=sample.group if has_browser_groups else None,
            tls_version=sample.tls_version,
            cipher=sample.cipher,
            notes=tuple(dict.fromkeys(notes)),
        )

    def _broken(self, finding: Finding, cause: Cause, error: str | None) -> Finding:
        reason = f"{_BREAKS[cause]}: {error}."
        status: Status = "breaks_on_large_hello"
        return replace(finding, status=status, cause=cause, reason=reason, browser_group=None)
