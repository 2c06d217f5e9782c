"""Keeps a file that repeats an earlier import from counting twice.

Records, logs and captures bring ids that follow from each connection, so their copies collapse in
the store. A table's rows have none. So a staged file is compared with what the store holds:

- If it begins as an earlier table did, it is that table, perhaps grown. Only its new rows are kept.
- If it has an earlier table's timings in any other way, it is refused.
"""

from collections.abc import Sequence

import polars as pl

from pqmeter_ingest.files.options import FileError, ImportOptions, assignments
from pqmeter_ingest.files.resemblance import are_alike
from pqmeter_ingest.tables.identity import have_one_key
from pqmeter_ingest.tables.mapping import target_named
from pqmeter_store.imports import Comparison, EarlierImport, as_continuation
from pqmeter_store.staging import Staging

COMPARED_ROWS = 2_000_000
"""Of the file, and of all earlier imports together. It bounds the comparison's memory."""

_LEAST_ROWS_EACH = 1000


def _begin_with_the_same_timings(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    count = min(one.height, other.height)
    return one["ns"].head(count).equals(other["ns"].head(count))


def _removal(earlier: EarlierImport) -> str:
    return f"pqmeter delete {earlier.experiment} --import {earlier.name}"


def _refusal(repeated: Sequence[EarlierImport]) -> FileError:
    first = repeated[0]
    commands = "".join(f"\n  {_removal(each)}" for each in repeated[:20])
    return FileError(
        f"it repeats timings that were imported into {first.experiment} at "
        f"{first.stored_at:%Y-%m-%d %H:%M} UTC, but is not that file with rows added, so they "
        "would count twice. If they are other connections, add --set run=NAME. If this file "
        f"replaces the earlier one, remove that first:{commands}"
    )


def leave_out_repeats(
    staging: Staging, experiments: Sequence[str], options: ImportOptions, *, records: int
) -> list[str]:
    """Takes what is stored already out of the staged `records`, or raises. Returns notes."""
    comparison = Comparison(staging.engine, staging.records, experiments)
    if seen := comparison.seen_in_packets():
        staging.rewrite(where=f"NOT {seen}")
    if not (imports := comparison.earlier_imports()):
        return []
    prefixes = comparison.staged_prefixes()
    if prefixes & {each.prefix for each in imports}:
        return []  # The same ids, from the same file or from an export.
    limit = max(COMPARED_ROWS // len(imports), _LEAST_ROWS_EACH)
    theirs = comparison.earlier_timings(imports, limit=limit)
    imports = [each for each in imports if each.prefix in theirs]
    own = comparison.staged_timings(first=0, limit=COMPARED_ROWS)
    set_fields = [
        target_named(name, flag="--set") for name in assignments(options.set, flag="--set")
    ]

    def is_continued(earlier: EarlierImport) -> bool:
        return (
            len(prefixes) == 1
            and _begin_with_the_same_timings(own, theirs[earlier.prefix])
            and comparison.begin_alike(
                earlier,
                min(records, earlier.records),
                with_clients=have_one_key(earlier.prefix, *prefixes),
            )
            and not comparison.contradicts(earlier, set_fields)
        )

    if continued := next(filter(is_continued, imports), None):
        own = comparison.staged_timings(first=continued.records, limit=COMPARED_ROWS)
    notes, repeated = [], []
    for earlier in imports:
        if earlier is not continued and are_alike(own, theirs[earlier.prefix], among=len(imports)):
            if target := comparison.contradicts(earlier, set_fields):
                notes.append(
                    f"An earlier import has these timings too. Both count, since --set gives "
                    f"these another {target}. If that corrects it: {_removal(earlier)}"
                )
            else:
                repeated.append(earlier)
    if repeated:
        raise _refusal(repeated)
    if continued:
        staging.rewrite(**as_continuation(continued))
    return notes[:5]
