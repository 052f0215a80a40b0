"""A job's whole time over the cloud's own critical path, on the virtual clock."""

import random
from dataclasses import asdict
from statistics import mean

from benchmarks.targets.figures import SIMULATED, Figure, Row, at_most, table
from benchmarks.targets.jobs import example, side_by_side, succeeded
from stoker.local.log_sink import route_signals
from stoker.local.scenario import DELAYS, Delays
from tests.chain.lab import Lab

SEEDS = range(4)
SPREAD = 0.1
"""Each seed moves each delay by up to this share, so that no end keeps falling on a poll."""
_ACCELERATORS = 72
SIGNAL_SECONDS = 1
"""From an event to its log entry's arrival at `wake`. An assumption: Google promises none."""


def critical_path(delays: Delays) -> float:
    """Of a checked job on a throw-away cluster, from the delays and what must wait for what."""
    cluster_and_policy = max(delays.cluster_create, delays.compute_operation)
    pool_and_daemons = delays.pool_create + delays.pod_start
    addons = delays.pod_start + delays.webhook_start
    probe = delays.pod_start + delays.probe_run
    workload = delays.pod_start + delays.workload_run
    teardown = delays.pool_delete + max(delays.cluster_delete, delays.compute_operation)
    return cluster_and_policy + max(pool_and_daemons, addons) + probe + workload + teardown


def delays_of(seed: int) -> Delays:
    chance, stated = random.Random(seed), asdict(DELAYS["realistic"])
    return Delays(**{k: s * chance.uniform(1 - SPREAD, 1 + SPREAD) for k, s in stated.items()})


def run(delays: Delays, signal_seconds: float | None) -> tuple[float, float]:
    """Seconds in all, and those that the record counts as Stoker's lag while it held machines.

    No poll is skipped, so each one falls when it would in a deployment.
    """
    with Lab(delays=asdict(delays), skip_idle=False) as lab:
        if signal_seconds is not None:
            route_signals(lab, signal_seconds)
        began = lab.timeline.now()
        job = succeeded(lab, lab.run(example()))
    assert job.closed_at
    seconds = (job.closed_at - began).total_seconds()
    if seconds < critical_path(delays) - 0.001:
        raise RuntimeError(f"{seconds} s is below the critical path, which must be wrong")
    return seconds, 3600 * job.usage.split.lag / _ACCELERATORS


def measure() -> Row:
    delays = [delays_of(seed) for seed in SEEDS]
    paths = [critical_path(each) for each in delays]
    runs = side_by_side(run, [(each, lag) for lag in (None, SIGNAL_SECONDS) for each in delays])
    taken, lags = zip(*runs, strict=True)
    seeds = list(zip(SEEDS, paths, taken[: len(SEEDS)], taken[len(SEEDS) :], strict=True))
    ratio = mean(timers / path for _, path, timers, _ in seeds)
    over = mean(signals - path for _, path, _, signals in seeds)
    signals = f"Time over the critical path, with signals that take {SIGNAL_SECONDS} s"
    figures: list[Figure] = [
        at_most("One-hour job over its critical path, timers alone", ratio, 1.01, "", SIMULATED, 4),
        at_most(signals, over, 10, "s", SIMULATED, 1),
        Figure(
            "Lag that the record shows while the job held machines, without and with signals",
            f"{mean(lags[: len(SEEDS)]):.1f} s, {mean(lags[len(SEEDS) :]):.1f} s",
            SIMULATED,
        ),
    ]
    return Row(
        figures,
        table(
            ("Seed", "Critical path, s", "Over it with timers, s", "Over it with signals, s"),
            ((n, f"{p:,.0f}", f"{t - p:.1f}", f"{s - p:.1f}") for n, p, t, s in seeds),
        ),
    )
