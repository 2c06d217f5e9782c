import pytest

from tests.probes.programs import NEW


@pytest.fixture(scope="package")
def chain(tmp_path_factory):
    names = ("localhost", "dual.test", "127.0.0.1", "::1")
    return NEW.chain(tmp_path_factory.mktemp("chain"), *(f"--san={name}" for name in names))


@pytest.fixture(scope="package")
def ready(chain):
    """The address of a server that is post_quantum, over QUIC too."""
    with NEW.server(chain, "--quic", "--groups=X25519MLKEM768,X25519") as server:
        yield server.address


@pytest.fixture(scope="package")
def classical(chain):
    with NEW.server(chain, "--groups=X25519") as server:
        yield server.address
