"""The fixed samples that the store keeps. The migration `0006_samples` describes them."""

from dataclasses import dataclass
from typing import Literal

LOTS = 65536
KEPT_LOTS = 2048

IS_KEPT = f"(lot_by_id < {KEPT_LOTS} OR lot_by_client < {KEPT_LOTS} OR outcome != 'ok')"
"""Whether a record is in the table `samples` too."""

MANY_CLIENTS = 10_000
"""With more, a sample holds whole clients. With fewer, that would lose whole probes."""


@dataclass(frozen=True)
class Lots:
    """The records that drew one of the first `count` lots. By default, all."""

    by: Literal["id", "client"] = "id"
    count: int = LOTS

    @property
    def condition(self) -> str:
        return f"lot_by_{self.by} < {self.count}" if self.count < LOTS else "1"

    @property
    def are_kept(self) -> bool:
        return self.count <= KEPT_LOTS
