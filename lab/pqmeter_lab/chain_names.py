"""From a chain's name to the chain: a table of the scenario, or SIGNATURE[:SIZE]."""

import difflib
import re
from collections.abc import Mapping

from pqmeter_lab.certificates import Chain
from pqmeter_lab.keys import CHAIN_KEYS, ScenarioError
from pqmeter_lab.scenario_file import Settings

DEFAULT_CHAIN = "ECDSA-P256"
SAME = "same"
"""In a twin, the original's algorithm."""


def chain_named(
    name: str, tables: Settings, labels: Mapping[str, str], original: str | None
) -> Chain:
    """`labels` hold the values of swept keys. With an `original`, a signature gives its twin."""
    if name in tables:
        return _of_table(name, tables[name], labels)
    signature, _, size = name.partition(":")
    if signature == SAME and not original:
        raise ScenarioError(f'the chain "{SAME}" needs an original; add --chain-from FILE')
    if signature != SAME and not re.search("[0-9]", signature):  # Every signature has a digit.
        nearest = difflib.get_close_matches(name, tables, n=1, cutoff=0)
        advice = f'the nearest is "{nearest[0]}"' if nearest else "try a signature, like ML-DSA-44"
        raise ScenarioError(f'there is no chain "{name}"; {advice}')
    try:
        padded = CHAIN_KEYS["size"].read(size) if size else None
    except ValueError as error:
        raise ScenarioError(f'the size in the chain "{name}" {error}') from None
    intermediates = () if original else (signature,)
    return Chain(name=name, like=original, leaf=signature, intermediates=intermediates, size=padded)


def _of_table(name: str, table: Settings, labels: Mapping[str, str]) -> Chain:
    values = {
        key: CHAIN_KEYS[key].read(labels.get(f"{name}_{key}", table[key][0]))
        for key in CHAIN_KEYS & table.keys()
    }
    if original := values.pop("from", None):
        values.setdefault("leaf", SAME)
    return Chain(name=name, like=original, intermediates=table.get("intermediates", ()), **values)
