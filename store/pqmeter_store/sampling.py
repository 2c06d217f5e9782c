"""The fixed samples. A hash of a record's id, or of its client, decides whether it is in one.

The hashes are the columns `lot_by_id` and `lot_by_client`, from 0 to HASHES - 1.
"""

from dataclasses import dataclass
from typing import Literal

HASHES = 65536
KEPT_HASHES = 2048

IS_KEPT = f"(lot_by_id < {KEPT_HASHES} OR lot_by_client < {KEPT_HASHES} OR outcome != 'ok')"
"""Whether a record is in the table `samples` too."""

MANY_CLIENTS = 10_000
"""With more, a sample holds whole clients. With fewer, that would lose whole probes."""


@dataclass(frozen=True)
class HashRange:
    """The records whose hash is below `count`. By default, all."""

    by: Literal["id", "client"] = "id"
    count: int = HASHES

    @property
    def condition(self) -> str:
        return f"lot_by_{self.by} < {self.count}" if self.count < HASHES else "1"

    @property
    def are_kept(self) -> bool:
        return self.count <= KEPT_HASHES
