"""Says why nothing works on a target, and which flag to try."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pqmeter_probes.probe import PROBE
from pqmeter_probes.programs import run_program
from pqmeter_scan.answers import Answer
from pqmeter_scan.hellos import Hello, find_hellos

GIVE_UP_ROUNDS = 5

# Flags that say how to reach a server, and so apply to a diagnosis too.
_OF_THE_PATH = ("--timeout", "--ip", "--cert", "--key")
_NO_COMMON_GROUND = ("alert", "protocol", "closed", "reset")
_HYBRID_OF = {"P-256": "SecP256r1MLKEM768", "P-384": "SecP384r1MLKEM1024"}
_CAUSES = {
    "dns": ("the name did not resolve", "Check its spelling."),
    "unreachable": ("there was no route to the host", "Check the address, or try --ip 4."),
    "refused": ("the connection was refused", "Check the port, and that the server is running."),
    "timeout": (
        "the connection timed out",
        "Check the port and the firewall, or raise --timeout.",
    ),
    "reset": ("the connection was reset", "Check that this port speaks TLS."),
    "closed": ("the peer closed the connection", "Check that this port speaks TLS."),
    "alert": (
        "the handshake ended in a TLS alert",
        "Check that it serves this name; the arm option sni=NAME asks for another.",
    ),
    "certificate": (
        "the certificate was not trusted",
        "If a private CA signed it, name that with --ca. To measure anyway, add --insecure.",
    ),
    "too_large": ("a handshake message was too large", ""),
    "protocol": ("the peer did not speak TLS as expected", ""),
    "http": ("the HTTP request failed", "Choose another --path, or leave out the request."),
    "local": ("the probe itself failed", "Check this machine's network and its limits."),
}


class Sieve:
    """Holds back each target's records until something has worked on it."""

    def __init__(self, targets: Iterable[str]) -> None:
        self.held: dict[str, list[bytes]] = {target: [] for target in targets}

    def passed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The same chunks of JSON lines, less the lines that are still held."""
        try:
            for chunk in chunks:
                yield self._sift(chunk) if self.held else chunk
        except (Exception, KeyboardInterrupt):
            # The run is cut short, and what it has measured is stored all the same.
            yield b"".join(line for lines in self.held.values() for line in lines)
            raise

    def _sift(self, chunk: bytes) -> bytes:
        through = []
        for line in chunk.splitlines(keepends=True):
            record = json.loads(line)
            # The probe's --give-up has the same rule.
            if record["handshake_us"] is not None and record["outcome"] != "http":
                through += self.held.pop(record["target"], [])
            self.held.get(record["target"], through).append(line)
        return b"".join(through)


def moved_to(experiment: str, line: bytes) -> bytes:
    return json.dumps(json.loads(line) | {"experiment": experiment}).encode() + b"\n"


def diagnose(target: str, lines: Sequence[bytes], flags: Sequence[str]) -> str:
    """`lines` are the target's records, all failed. `flags` are the probe's, each as one word."""
    answers = [Answer.of(json.loads(line)) for line in lines]
    [(usual, _)] = Counter((each.outcome, each.error) for each in answers).most_common(1)
    answer = next(each for each in answers if (each.outcome, each.error) == usual)
    cause, advice = _CAUSES.get(answer.outcome, ("something else went wrong", ""))
    advice = _specific_advice(answer) or _advice_from_trying(target, answer, flags) or advice
    count = "its only connection" if len(answers) == 1 else f"all {len(answers):,} connections"
    failed = f"{count} failed, as {cause} ({answer.error})"
    return f"Nothing works on {target}: {failed}. {advice}".strip()


def _specific_advice(answer: Answer) -> str | None:
    error = answer.error or ""
    if answer.outcome == "certificate" and "mismatch" in error:
        return (
            "It is for another name. Give the target by that name, or add sni=NAME to each arm. "
            "To measure anyway, add --insecure."
        )
    if answer.outcome == "certificate" and ("expired" in error or "not yet valid" in error):
        return "Renew it, or check this machine's clock. To measure anyway, add --insecure."
    if answer.outcome == "alert" and answer.certificate_bytes:
        return "It wants a client certificate that it trusts; give one with --cert and --key."
    if answer.transport == "quic" and answer.outcome in ("refused", "timeout"):
        return "Check that it serves QUIC on this UDP port, or leave out transport=quic."
    return None


def _advice_from_trying(target: str, failure: Answer, flags: Sequence[str]) -> str | None:
    """Asks the server what it does accept, with one or two more handshakes."""
    goes_elsewhere = any("connect-to=" in flag or "sni=" in flag for flag in flags)
    is_explained = "; " in (failure.error or "")
    if failure.outcome not in _NO_COMMON_GROUND or goes_elsewhere or is_explained:
        return None
    hellos = find_hellos(quic=failure.transport == "quic")
    for hello in (hellos.small, hellos.wide):
        if _took_hello(answer := _shake_hands(target, hello, flags)):
            return _arms_to_try(answer, failure)
    if failure.is_old_tls:
        return "It has neither TLS 1.3 nor a TLS 1.2 that the probe accepts. Update the server."
    is_bare = "://" not in target and failure.transport == "tcp"
    if is_bare and not failure.alert:
        as_postgres = _shake_hands(f"postgres://{target}", hellos.small, flags)
        if _took_hello(as_postgres) or "ssl = on" in (as_postgres.error or ""):
            return f"It is a PostgreSQL server; write the target as postgres://{target}."
    return None


def _shake_hands(target: str, hello: Hello, flags: Sequence[str]) -> Answer:
    kept = [flag for flag in flags if flag.partition("=")[0] in _OF_THE_PATH]
    own = [f"--target={target}", f"--arm={hello}", "--count=1", "--insecure"]
    answers = [Answer.of(json.loads(each)) for each in run_program(PROBE, own + kept).splitlines()]
    return max(answers, key=_took_hello)


def _took_hello(answer: Answer) -> bool:
    return answer.certificate_bytes is not None


def _arms_to_try(answer: Answer, failure: Answer) -> str:
    group, over = answer.group or "", ",transport=quic" * (answer.transport == "quic")
    is_named = group in ("X25519", *_HYBRID_OF)
    if answer.tls_version == "TLSv1.2":
        arm = group if is_named else "P-256,fallback=classical"
        return (
            "It speaks TLS 1.2 only, and post-quantum groups need TLS 1.3. To measure it as it "
            f"is, try --arm {arm},tls=1.2."
        )
    if not failure.alert:
        return "It does answer a small ClientHello; `pqmeter scan` says what it fails on."
    if not is_named and group not in find_hellos().post_quantum_groups:  # No arm is named for it.
        return f"It chooses {group}. Try --arm X25519,fallback=classical{over}."
    hybrid = f" --arm {_HYBRID_OF[group]}{over}" if group in _HYBRID_OF else ""
    return (
        f"It accepts none of these arms, and chooses {group}. Try --arm {group}{over}{hybrid}; "
        "`pqmeter scan` lists its post-quantum groups."
    )
