"""From the start of a future reservation to the call that creates the pool, on the real clock."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from benchmarks.targets.figures import COUNTED, TIMED_ON_STAND_INS, Figure, Row, at_most
from benchmarks.targets.jobs import example, succeeded
from stoker.local.audit import Call
from tests.chain.lab import A4X_MAX, PROJECT, ZONE, Lab

NOTICE = timedelta(seconds=8)
ROUNDS = 3
_CREATE_POOL = Call("provision", "container.clusters.update", "")
_CONTROLLERS = {
    "jobset-controller-manager",
    "kueue-controller-manager",
    "nvidia-dra-driver-gpu-controller",
}


@dataclass(frozen=True)
class Start:
    seconds: float
    built: bool
    """As the reservation began, the cluster had each add-on's controller up, and a queue."""


def start(lab: Lab, name: str, notice: timedelta, nodes: int = 18) -> Start:
    begins = lab.timeline.now() + notice
    blocks = {"block-1": {"sub-1": 18}}
    lab.cloud.add_future_reservation(PROJECT, ZONE, name, A4X_MAX, start=begins, blocks=blocks)
    built, called = [], list[datetime]()
    lab.timeline.at(begins - timedelta(microseconds=1), lambda: built.append(_is_built(lab)))
    lab.audit.listeners.append(
        lambda call: called.append(lab.timeline.now()) if call == _CREATE_POOL else None
    )
    capacity = {"zone": ZONE, "future_reservation": name}
    succeeded(lab, lab.run(example(capacity=capacity, num_nodes=nodes)))
    return Start((called[0] - begins).total_seconds(), built == [True])


def _is_built(lab: Lab) -> bool:
    for cluster in (path for path in lab.leftovers() if path.split("/")[-2] == "clusters"):
        api = lab.api(cluster)
        up = {
            each["metadata"]["name"]
            for each in api.list("apps/v1", "Deployment")
            if each.get("status", {}).get("availableReplicas")
        }
        return up >= _CONTROLLERS and bool(api.list("kueue.x-k8s.io/v1beta2", "ClusterQueue"))
    return False


def measure() -> Row:
    with Lab(delays="instant", virtual_clock=False) as lab:
        succeeded(lab, lab.run(example()))
        starts = [start(lab, f"fr-{number}", NOTICE) for number in range(ROUNDS)]
    slowest, built = max(each.seconds for each in starts), sum(each.built for each in starts)
    to_call = f"Future reservation begins, to the pool's create call (slowest of {ROUNDS})"
    return Row(
        [
            at_most(to_call, slowest, 2, "s", TIMED_ON_STAND_INS),
            Figure(
                "Cluster and add-ons built beforehand",
                f"{built} of {ROUNDS}",
                COUNTED,
                "all",
                built == ROUNDS,
            ),
        ]
    )
