"""Finishes or clears away what a killed process left."""

from pqmeter_store.deletion import carry_out_deletion
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.journal import Work, finish_all
from pqmeter_store.placement import require_unchanged_node
from pqmeter_store.scratch import remove_abandoned_scratch
from pqmeter_store.staging import carry_out_import, drop_abandoned_staging
from pqmeter_store.tables import read_tables


def finish_changes(engine: Engine) -> None:
    """After this, no import or deletion that had begun to show is half made."""

    def carry_out(work: Work) -> None:
        (carry_out_import if work["kind"] == "import" else carry_out_deletion)(engine, work)

    finish_all(engine, carry_out)


def recover(engine: Engine) -> None:
    # The owners are known to be dead before the journal is read, so they can add nothing to it.
    ended = remove_abandoned_scratch()
    try:
        finish_changes(engine)
    except StoreError:
        if cluster := read_tables(engine).cluster:  # A new shard has no journal to read.
            require_unchanged_node(engine, cluster)
        raise
    drop_abandoned_staging(engine, ended=ended)
