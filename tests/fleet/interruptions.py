"""Kills an import, a deletion or an upgrade with SIGKILL, and says what the next command finds."""

import itertools
import multiprocessing
import os
import signal
import tarfile
import tempfile
import threading
import uuid
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from pqmeter_ingest.files.importer import import_file
from pqmeter_ingest.files.options import ImportOptions
from pqmeter_ingest.intake import store_lines
from pqmeter_store import migrate
from pqmeter_store.deletion import delete_records
from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.sampling import IS_KEPT
from pqmeter_store.server import ServerEngine
from pqmeter_store.store import open_engine, open_store
from tests.fleet.clickhouse import CLUSTER
from tests.ingest.lines import lines

OPERATIONS = ("import", "delete", "upgrade")

_RECORDS = 600
_RELEASED_MIGRATIONS = 7
_KEPT_STORE = Path(__file__).parents[1] / "release" / "stores" / "0.2.0.tar.gz"
_PROCESSES = multiprocessing.get_context("forkserver")
# Not our own modules: loading them starts the threads of Polars, which a fork would lose.
_PROCESSES.set_forkserver_preload(["clickhouse_connect", "fastapi", "httpx", "pandas", "polars"])


def _die_at(step, delay_s):
    """This process is killed `delay_s` after it has begun its write number `step`."""
    steps = itertools.count()

    def counting(write):
        def run(*arguments, **options):
            if next(steps) == step:
                if not delay_s:
                    os.kill(os.getpid(), signal.SIGKILL)
                threading.Timer(delay_s, os.kill, (os.getpid(), signal.SIGKILL)).start()
            return write(*arguments, **options)

        return run

    for engine in (EmbeddedEngine, ServerEngine):
        engine.execute, engine.insert = counting(engine.execute), counting(engine.insert)


def _work(operation, location, experiment, folder, step, delay_s):
    tempfile.tempdir = str(folder / "scratch")
    _die_at(step, delay_s)
    with open_store(location) as store:
        if operation == "import":
            import_file(store, folder / "file", ImportOptions(), source=experiment)
        elif operation == "delete":
            delete_records(store.engine, experiment)


def _records(experiment):
    half = _RECORDS // 2
    failed = lines(range(half, _RECORDS), experiment=experiment, outcome="reset")
    return lines(range(half), experiment=experiment) + failed


class Trials:
    """On the shards `nodes`, or without any on an embedded store."""

    def __init__(self, folder, nodes=()):
        self._folder, self._nodes = folder, nodes
        self._current = None
        (folder / "scratch").mkdir(parents=True)

    def _cluster(self, name, migrations):
        url = [node.new_database(name) for node in self._nodes][-1]
        known = dict(list(migrate._known().items())[:migrations])
        with closing(open_engine(url)) as engine, patch.object(migrate, "_known", lambda: known):
            migrate.migrate_cluster(engine, CLUSTER, progress=lambda step: None)
        return url

    def _released_store(self):
        """One that holds 600 records of the experiment `kept`."""
        if not self._nodes:
            with tarfile.open(_KEPT_STORE) as packed:
                packed.extractall(place := self._folder / uuid.uuid4().hex, filter="data")
            return place / "store"
        url = self._cluster("upgraded", _RELEASED_MIGRATIONS)
        with closing(open_engine(url)) as engine:
            engine.execute(
                "INSERT INTO records (v, id, experiment, arm, side, sample_rate, outcome) "
                "SELECT 1, generateUUIDv7(), 'kept', 'A', 'client', 1, 'reset' "
                f"FROM numbers({_RECORDS})"
            )
        return url

    def _prepare(self, operation):
        if operation == "upgrade":
            return self._released_store(), "kept"
        if self._current is None:
            self._current = (
                self._cluster("current", None) if self._nodes else self._folder / "store"
            )
        experiment = uuid.uuid4().hex
        (self._folder / "file").write_bytes(_records(experiment) + b"oops\n")
        with open_store(self._current) as store:
            store.prepare_to_write()
            if operation == "delete":
                store_lines(store, _records(experiment), source="test")
        return self._current, experiment

    def _faults(self, operation, location, experiment):
        with patch.object(tempfile, "tempdir", str(self._folder / "scratch")):
            store = open_store(location)
        with store:

            def count(source):
                return store.engine.query(f"SELECT count() FROM {source}").item()

            own = f"FINAL WHERE experiment = '{experiment}'"
            records = count(f"records {own}")
            if records not in ([_RECORDS] if operation == "upgrade" else [0, _RECORDS]):
                yield f"{records} of {_RECORDS} records"
            if count(f"samples {own}") != count(f"records {own} AND {IS_KEPT}"):
                yield "the samples are not those of the records"
            letters = count(f"dead_letters FINAL WHERE source = '{experiment}'")
            if operation == "import" and letters != bool(records):
                yield f"{letters} dead letters beside {records} records"
            if operation == "upgrade":
                store_lines(store, _records("later"), source="test")
                if count("samples FINAL WHERE experiment = 'later'") < _RECORDS // 2:
                    yield "new records are not sampled"
            litter = "database = currentDatabase() AND match(name, '^(staging_|_tmp)')"
            if count(f"system.tables WHERE {litter}"):
                yield "tables were left behind"
        if any((self._folder / "scratch").iterdir()):
            yield "scratch files were left behind"

    def kill(self, operation, *, step, delay_s=0.0):
        """What is wrong afterwards, or None if the work ended before that step."""
        location, experiment = self._prepare(operation)
        arguments = (operation, location, experiment, self._folder, step, delay_s)
        (process := _PROCESSES.Process(target=_work, args=arguments)).start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        faults = list(self._faults(operation, location, experiment))
        return faults if faults or process.exitcode else None
