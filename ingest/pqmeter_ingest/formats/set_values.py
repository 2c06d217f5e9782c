"""Applies `--experiment` and `--set` to the records of a log or a capture."""

import polars as pl

from pqmeter_ingest.files.options import FileError, ImportOptions, assignments
from pqmeter_ingest.labels import check_label_name
from pqmeter_ingest.strict_json import Invalid, shown
from pqmeter_ingest.tables.cells import Spelling, read_cell
from pqmeter_ingest.tables.mapping import LABEL, target_named
from pqmeter_store.record import FIELD_BY_NAME

NO_EXPERIMENT = "name the experiment with --experiment NAME"


def set_values(options: ImportOptions) -> tuple[dict[str, pl.Expr], dict[str, str]]:
    """The fields, as a draft record has them, and the labels that every record is given."""
    fields: dict[str, pl.Expr] = {}
    labels: dict[str, str] = {}
    for name, text in assignments(options.set, flag="--set").items():
        target = target_named(name, flag="--set")
        if target.startswith(LABEL):
            labels[target.removeprefix(LABEL)] = text
            continue
        if FIELD_BY_NAME[target].kind in ("duration", "time"):
            raise FileError(f"--set cannot fill {name}, which the file gives for each connection")
        reading = read_cell(FIELD_BY_NAME[target], pl.lit(text), Spelling("point", None), None)
        if (value := pl.select(reading.value).item()) is None:
            raise FileError(f"--set {name}: {shown(text)} is not {reading.expects}")
        fields[target] = pl.lit(value)
    try:
        for name in labels:
            check_label_name(name)
    except Invalid as error:
        raise FileError(f"--set: {error}") from error
    if options.experiment:
        fields["experiment"] = pl.lit(options.experiment)
    if "arm" in fields:
        # One arm for all of a server's connections is one that its operator gave it.
        fields.setdefault("offered_group", pl.lit(None))
        labels.setdefault("assigned", "server")
    return fields, labels
