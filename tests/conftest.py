import pytest

from pqmeter_store.store import open_store
from tests.fleet.clickhouse import servers
from tests.records import ID_SOURCE

pytest_plugins = ["tests.kafka_fixtures"]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Before any fixture, so that a module's shared records are seeded too."""
    ID_SOURCE.seed(item.nodeid)


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """Keeps the hash key of the tests' servers out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def store(tmp_path):
    """An empty embedded store. A process can hold only one at a time."""
    with open_store(tmp_path / "store") as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    """One store for a module, whose tests keep apart by experiment. It cannot also use `store`."""
    with open_store(tmp_path_factory.mktemp("store")) as opened:
        yield opened


@pytest.fixture(scope="session")
def clickhouse_nodes(tmp_path_factory):
    """Two real servers that know each other as shards. Each starts when it is first used."""
    with servers(tmp_path_factory.mktemp("clickhouse"), 2) as nodes:
        yield nodes


@pytest.fixture
def clickhouse(clickhouse_nodes):
    """A real server. A test may `kill()` it and `start()` it again."""
    return clickhouse_nodes[0]


@pytest.fixture
def server_url(clickhouse):
    """The URL of an empty database on that server."""
    return clickhouse.new_database()
