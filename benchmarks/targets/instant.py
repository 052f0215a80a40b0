"""Request to closed, on the real clock, when the cloud takes no time."""

import statistics
import time

from benchmarks.targets.figures import TIMED_ON_STAND_INS, Figure, Row, at_most
from benchmarks.targets.jobs import PREPARED_CLUSTER, example, succeeded
from tests.chain.lab import Lab

ROUNDS = 5
MEASURE = "Request to closed, A4X Max example, instant cloud"


def measure() -> Row:
    prepared, own = _rounds(example(cluster=PREPARED_CLUSTER)), _rounds(example())
    return Row(
        [
            at_most(f"{MEASURE}, add-ons present", _median(prepared), 2, "s", TIMED_ON_STAND_INS),
            Figure("The same on a throw-away cluster", f"{_median(own):.2f} s", TIMED_ON_STAND_INS),
        ],
        [f"- Add-ons present: {_spread(prepared)}", f"- Throw-away cluster: {_spread(own)}"],
    )


def _rounds(request: dict[str, object]) -> list[tuple[float, float]]:
    """Wall and CPU seconds. The first job warms the functions, and is not counted."""
    taken = []
    with Lab(delays="instant", virtual_clock=False) as lab:
        for _ in range(1 + ROUNDS):
            began, cpu = time.perf_counter(), time.process_time()
            id = lab.submit(request)
            lab.until(lambda id=id: not lab.witness.records[id]["open"])
            taken.append((time.perf_counter() - began, time.process_time() - cpu))
            succeeded(lab, lab.finish(id))
    return taken[1:]


def _median(rounds: list[tuple[float, float]], column: int = 0) -> float:
    return statistics.median(each[column] for each in rounds)


def _spread(rounds: list[tuple[float, float]]) -> str:
    walls = f"{min(rounds)[0]:.2f} to {max(rounds)[0]:.2f} s over {len(rounds)} jobs"
    return f"{walls}; {_median(rounds, 1):.2f} s of CPU each, the stand-ins' included"
