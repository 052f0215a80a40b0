"""What one look at a job asks of each service. The sums on quotas start from these."""

from collections import Counter

from benchmarks.targets.figures import Row, table
from benchmarks.targets.jobs import WITHIN_ANOTHER_CALL, example
from tests.chain.lab import Lab

MINUTES = 20


def measure() -> Row:
    """Two A4X Max jobs for one sub-block, after an hour: one runs, and the other waits."""
    with Lab(delays={"workload_run": 7200}) as lab:
        lab.until_phase(lab.submit(example(name="running")), "running")
        lab.until_waiting(lab.submit(example(name="waiting")), "")
        lab.pass_time(hours=1)
        calls, looks = lab.audit.calls.copy(), lab.functions.calls.copy()
        lab.pass_time(minutes=MINUTES)
        calls, looks = lab.audit.calls - calls, lab.functions.calls - looks
    each: dict[str, Counter[str]] = {"watch": Counter(), "reserve": Counter()}
    for call, times in calls.items():
        if call.function in each and not call.permission.endswith(WITHIN_ANOTHER_CALL):
            each[call.function][call.permission] += times
    lines = (
        (f"`{permission}`", *(f"{each[name][permission] / looks[name]:.1f}" for name in each))
        for permission in sorted({*each["watch"], *each["reserve"]})
    )
    return Row([], table(("Calls in one look", "Running", "Waiting for its reservation"), lines))
