"""A scenario whose links are like an experiment's, and what had to be assumed to make it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pqmeter_analysis.wording.figures import rounded
from pqmeter_lab.measured_paths import MeasuredLink, MeasuredPaths, measured_paths

ASSUMED_RATE = "20mbit"

_CONNECTIONS_AN_ARM = 1000


@dataclass(frozen=True, kw_only=True)
class ModelledLinks:
    experiment: str
    paths: MeasuredPaths

    def toml(self) -> str:
        links = self.paths.links
        lines = [f"# {sentence}" for sentence in self.assumptions({"rate": ASSUMED_RATE}, {})]
        lines += ["", f'experiment = "{f"like-{self.experiment}"[:64]}"']
        lines.append(f"count = {math.ceil(_CONNECTIONS_AN_ARM / len(links))}")
        if not self.paths.is_emulated:
            lines += ["", "[link]", f'rate = "{ASSUMED_RATE}"']
        names: list[str] = []
        for link in links:
            name = f"{link.rtt_ms:.0f}ms" if link.rtt_ms >= 1 else f"{1e3 * link.rtt_ms:.0f}us"
            names.append(name)
            suffix = f"-{names.count(name)}" * (names.count(name) > 1)
            lines += ["", f"[links.{name}{suffix}]"]
            lines += [f'{key} = "{text}"' for key, text in _settings(link).items()]
        return "\n".join(lines) + "\n"

    def assumptions(self, labels: Mapping[str, str], flags: Mapping[str, Any]) -> list[str]:
        """`labels` are those of a client of the final scenario, which `flags` may have changed."""
        paths, given = self.paths, flags.get("link", {})
        near, far = rounded(paths.links[0].rtt_ms), rounded(paths.links[-1].rtt_ms)
        spread = (
            f"{len(paths.links)} links, with round trips from {near} to {far} ms"
            if len(paths.links) > 1
            else f"one link, with a round trip of {near} ms"
        )
        origin = "simulated " * paths.is_simulated
        sentences = [
            f"Like {self.experiment}: {spread}, in the shares of its {paths.timed:,} {origin}"
            f"connections on the {paths.side}'s side."
        ]
        if missing := paths.connections - paths.timed:
            sentences.append(f"{missing:,} more have no round trip, and are assumed to be alike.")
        if paths.by_connect:
            sentences.append(f"For {paths.by_connect:,}, the connect time stands in for it.")
        sentences += [] if "loss" in given else [self._loss_sentence()]
        if "rate" not in given and paths.is_emulated:
            sentences.append("The rates are those that the lab gave that experiment's links.")
        elif "rate" not in given and labels.get("rate") == ASSUMED_RATE:
            sentences.append(
                f"Assumed: a rate of {ASSUMED_RATE}, since no record shows one. It decides what "
                "added bytes cost, so try others with --rate."
            )
        else:
            sentences.append("Assumed: the rate that you gave, for every client.")
        return [
            *sentences,
            "Assumed, unless you set them: no jitter, losses that are independent and alike in "
            "both directions, no resumption, and clients as fast as this machine.",
        ]

    def _loss_sentence(self) -> str:
        known = [link for link in self.paths.links if link.loss is not None]
        if not known:
            return "Assumed: no loss, since no record counts retransmissions. Give it with --loss."
        mean = sum(link.share * (link.loss or 0) for link in known) / sum(k.share for k in known)
        rest = " Links without that count get none." * (len(known) < len(self.paths.links))
        return f"Loss is estimated from retransmissions, at {mean:.2%} on average.{rest}"


def links_like(experiment: str, parquet: Iterable[bytes]) -> ModelledLinks:
    """`parquet` is the experiment's export."""
    return ModelledLinks(experiment=experiment, paths=measured_paths(experiment, parquet))


def _settings(link: MeasuredLink) -> dict[str, str]:
    return {
        "weight": f"{max(100 * link.share, 0.001):.3f}%",
        "rtt": f"{link.rtt_ms:.2f}ms",
        "loss": f"{100 * (link.loss or 0):.2f}%",
        **link.setup,
    }
