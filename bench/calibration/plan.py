"""The studies that are published, and how many runs each gets."""

from functools import partial

from bench.calibration import models, random_rollouts, studies
from bench.calibration.misleading_rollouts import MISLEADING
from bench.calibration.rollouts import ROLLOUTS

_SIZES = (200, 1000, 10_000)
_ON_TIME = {"budget": "p50=5ms,p95=none,failures=5pp"}


def _decisions(model, **options):
    return partial(studies.decisions, model, **options)


def _failures(model):
    return partial(studies.failure_coverage, model, 0.01)


# The default budget allows 5 ms at a median of 50 ms, and 0.5 percentage points more failures.
# Narrow times, and judging time alone, keep another check from holding an arm back by luck.
PLAN = {
    "Random rollouts": (random_rollouts.study, 1000),
    **{
        f"20 looks at an arm just over, {name}, {kind}": (
            partial(studies.repeated_looks, model, looks=20, **_ON_TIME, **options),
            runs,
        )
        for name, model in (
            ("clients keep arriving", models.just_over(10_000, fleet=None)),
            ("a fixed fleet", models.just_over(10_000, fleet=60)),
        )
        for kind, options, runs in (("--sequential", {"sequential": 5000}, 20), ("plain", {}, 10))
    },
    **{f"Coverage: {name}": (partial(studies.coverage, name), 300) for name in studies.COVERAGE},
    **{
        f"Rollout {name}": (partial(studies.rollout, case), 100)
        for name, case in (ROLLOUTS | MISLEADING).items()
    },
    **{
        f"Coverage of differences, uneven arms, {count:,} rows": (
            partial(studies.difference_coverage, models.uneven(count, added_ms=3), 3),
            runs,
        )
        for count, runs in ((3000, 200), (30_000, 100), (400_000, 30), (2_000_000, 15))
    },
    **{
        f"Hotspots: everyone pays {everyone} ms, and Android {android} more": (
            partial(
                studies.innocents,
                models.one_slow_system(30_000, everyone_ms=everyone, android_ms=android),
                {"android"} if android else set(),
            ),
            100,
        )
        for everyone in (1, 20)
        for android in (0, 30)
    },
    "Following `needs`": (partial(studies.needs, budget="p50=5ms,p95=none"), 60),
    "Following `needs`, --sequential": (
        partial(studies.needs, budget="p50=5ms,p95=none", sequential=5000),
        40,
    ),
    "Failure difference: independent": (
        _failures(models.independent(2000, failures=(0.01, 0.02))),
        200,
    ),
    "Failure difference: clustered": (
        _failures(models.clustered(200, 20, failures=(0.01, 0.02))),
        200,
    ),
    "Identical arms: 12 probes": (_decisions(models.twelve_probes(300, slow=None)), 40),
    "Identical arms: two targets": (_decisions(models.equal_paths((10, 150), 1000)), 40),
    "Identical arms: 1,500 paths": (_decisions(models.many_paths(50, 30, 150_000)), 20),
    **{
        f"Identical arms: 5,000 clients in 200 networks, {share:.0%} drawn by {unit}": (
            _decisions(models.population(5000, 30_000, by_client=unit == "client", share=share)),
            40,
        )
        for unit in ("connection", "client")
        for share in (0.5, 0.05)
    },
    "One target of 50 adds 10 ms to 20": (
        partial(studies.named, models.many_paths(100, 50, 100_000, added_ms=10), "target-0"),
        20,
    ),
    # A round trip of 8 ms: far below the pooled median, and just slow enough to matter.
    "12 probes, one twice as slow": (
        partial(studies.named, models.twelve_probes(300, slow=3), "probe-3"),
        40,
    ),
    **{
        f"Adds 5.1 ms, {count:,} an arm": (
            _decisions(models.independent(count, spread=0.1, added_ms=5.1), part="time"),
            100,
        )
        for count in _SIZES
    },
    **{
        f"Fails 0.51 points more, {count:,} an arm": (
            _decisions(models.independent(count, spread=0.02, failures=(0, 0.0051))),
            100,
        )
        for count in _SIZES
    },
    f"A crossover at p{models.true_crossover():.1f}": (studies.crossover_power, 20),
    "Identical arms, 3 connections against 10": (studies.per_client_bias, 60),
}


def row(scale: float, name: str) -> str:
    study, runs = PLAN[name]
    runs = max(round(runs * scale), 1)
    results = study(runs)
    cells = (
        f"{k} {v:.3f}" if k.endswith(("ms", "times")) else f"{k} {v:.1%}"
        for k, v in results.items()
    )
    return f"| {name} | {runs:,} | {'; '.join(cells)} |"
