"""Test certificates, made on demand. They are held in memory, so a crash leaves no key behind."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pqmeter_lab.keys import ScenarioError
from pqmeter_probes.programs import ProgramUsageError, run_program


@dataclass(frozen=True, kw_only=True)
class Chain:
    """`intermediates` starts with the root's child. `size` counts the DER bytes that are sent.

    With `like`, it is a twin of the chain in that file, and a signature may be "same".
    """

    name: str
    like: str | None = None
    is_client: bool = False
    leaf: str = "ECDSA-P256"
    intermediates: tuple[str, ...] = ()
    root: str | None = None
    size: int | None = None
    omit_intermediates: bool = False

    def flags(self) -> list[str]:
        flags = [f"--leaf={self.leaf}", f"--root={self.root or self.leaf}"]
        flags += [f"--intermediate={signature}" for signature in self.intermediates]
        flags += [f"--like={self.like}"] if self.like else []
        flags += [f"--pad-to={self.size}"] if self.size else []
        return flags + (["--omit-intermediates"] if self.omit_intermediates else [])


@dataclass(frozen=True, kw_only=True)
class Identity:
    """A chain, by the name that selects it and the descriptors of its files."""

    host: str
    chain_fd: int
    key_fd: int
    ca_fd: int


@dataclass(frozen=True, kw_only=True)
class Certificates:
    """The server's chains have their authorities in `ca_fd`, and the clients' in `client_ca_fd`."""

    identities: Mapping[Chain, Identity]
    ca_fd: int
    client_ca_fd: int

    @property
    def descriptors(self) -> list[int]:
        own = ((each.chain_fd, each.key_fd, each.ca_fd) for each in self.identities.values())
        return [self.ca_fd, self.client_ca_fd, *(each for files in own for each in files)]

    def server_options(self, chain: Chain) -> str:
        """For an arm that asks for this chain. Twins share their authorities' names."""
        identity = self.identities[chain]
        return f",sni={identity.host}" + f",ca={path_of(identity.ca_fd)}" * bool(chain.like)

    def client_options(self, chain: Chain | None) -> str:
        if chain is None:
            return ""
        identity = self.identities[chain]
        return f",cert={path_of(identity.chain_fd)},key={path_of(identity.key_fd)}"


def path_of(descriptor: int) -> str:
    """The path by which a program that inherits a descriptor opens it afresh."""
    return f"/proc/self/fd/{descriptor}"


@contextmanager
def make_certificates(chains: Iterable[Chain]) -> Iterator[Certificates]:
    with ExitStack() as stack:

        def in_memory(content: bytes) -> int:
            file = stack.enter_context(os.fdopen(os.memfd_create("pqmeter-pem"), "wb"))
            file.write(content)
            file.flush()
            return file.fileno()

        identities, authorities = {}, {False: b"", True: b""}
        for number, chain in enumerate(dict.fromkeys(chains)):
            # Of one length, so that no arm's ClientHello is the longer for it.
            host = f"c{number:03}.lab.test"
            authority, sent, key = _issue(chain, host)
            authorities[chain.is_client] += authority
            identities[chain] = Identity(
                host=host,
                chain_fd=in_memory(sent),
                key_fd=in_memory(key),
                ca_fd=in_memory(authority),
            )
        yield Certificates(
            identities=identities,
            ca_fd=in_memory(authorities[False]),
            client_ca_fd=in_memory(authorities[True]),
        )


def _issue(chain: Chain, host: str) -> list[bytes]:
    with tempfile.TemporaryDirectory(prefix="pqmeter-") as folder:
        try:
            run_program("pqmeter-certs", [f"--out={folder}", f"--san={host}", *chain.flags()])
        except ProgramUsageError as error:
            reason = str(error).removeprefix("pqmeter-certs: ").replace("--pad-to", "the size")
            raise ScenarioError(f'the chain "{chain.name}": {reason}') from None
        return [Path(folder, f"{name}.pem").read_bytes() for name in ("ca", "chain", "key")]
