"""How long machines stand idle between two jobs that need the same sub-block."""

from dataclasses import asdict

from benchmarks.targets.figures import SIMULATED, Figure, Row
from benchmarks.targets.jobs import example, side_by_side, succeeded
from stoker.local.scenario import DELAYS
from tests.chain.lab import Lab, entered


def gap(keep_warm: bool) -> float:
    """Seconds from the first job's end to the second's submission of its workload."""
    delays = asdict(DELAYS["realistic"]) | {"workload_run": 120}
    with Lab(delays=delays, skip_idle=False) as lab:
        first = lab.submit(example(name="first") | ({"keep_warm": "10m"} if keep_warm else {}))
        lab.until_phase(first, "running")
        second = succeeded(lab, lab.run(example(name="second")))
        idle = entered(second, "running") - entered(lab.job(first), "releasing")
        return float(idle.total_seconds())


def measure() -> Row:
    cold, warm = side_by_side(gap, [(False,), (True,)])
    between = "From one job's end to the next one's workload, on one sub-block"
    return Row(
        [
            Figure(between, f"{cold:,.0f} s", SIMULATED),
            Figure("The same with `keep_warm`, checks included", f"{warm:,.0f} s", SIMULATED),
        ]
    )
