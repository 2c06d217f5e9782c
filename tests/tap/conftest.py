import pytest

from tests.probes.programs import NEW


@pytest.fixture(scope="package")
def chain(tmp_path_factory):
    return NEW.chain(tmp_path_factory.mktemp("chain"), "--san=localhost", "--san=127.0.0.1")
