"""Each function's cold start, imports and memory, as it does its part of the A4X Max example."""

import json
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.targets.figures import COUNTED, TIMED_ON_STAND_INS, Figure, Row, at_most, table
from benchmarks.targets.instance import Instance
from benchmarks.targets.jobs import PREPARED_CLUSTER, ROOT, example, succeeded
from benchmarks.targets.served import GOOGLE_CLIENTS, OTHER_CLIENTS
from stoker.engine import runtime
from stoker.local.benchmarks import Scheduler
from stoker.local.log_sink import route_signals
from stoker.model.benchmark import read_benchmark
from stoker.model.chain import chain
from tests.chain.lab import PROJECT, REGION, Lab

ROUNDS = 1
_BARE = """
import functions_framework
{imports}

@functions_framework.http
def bare(request):
    return "", 204
"""


@dataclass(frozen=True)
class Start:
    seconds: float
    bare_seconds: float
    cpu_ratio: float
    peak_mib: float
    clients: list[str]
    unused: list[str]


def one_round(folder: Path) -> dict[str, Start]:
    """A schedule fires the job, so that every function has real work as its first request."""
    request = {k: v for k, v in example(cluster=PREPARED_CLUSTER).items() if k != "name"}
    text = json.dumps({"schedule": "0 3 * * *", "request": request})
    with Lab(delays="instant", virtual_clock=False) as lab, ExitStack() as running:
        route_signals(lab, 0)
        instances = {
            name: running.enter_context(closing(_instance(lab, name, folder)))
            for name in chain().functions
        }
        lab.functions.apps.update(instances)
        Scheduler(lab, read_benchmark("nightly", text.encode()), 0).call(lab.timeline.now())
        lab.until(lambda: instances["report"].first_seconds)
        instances["sweep"].post()
        succeeded(lab, lab.client.store.newest(1)[0])
        return {name: _start(lab, name, each, folder) for name, each in instances.items()}


def _instance(lab: Lab, name: str, folder: Path) -> Instance:
    token = {"STOKER_KUBERNETES_TOKEN": runtime.provided[name].clients.kubernetes_token()}
    return Instance(ROOT / "functions" / f"{name}.py", folder, lab.environment | token)


def _start(lab: Lab, name: str, instance: Instance, folder: Path) -> Start:
    imports = [f"import {each}" for each in instance.first_imports if each in GOOGLE_CLIENTS]
    (folder / "bare.py").write_text(_BARE.format(imports="\n".join(imports)))
    with closing(Instance(folder / "bare.py", folder, {})) as bare:
        bare.post()
    used = {call.permission.split(".")[0] for call in lab.audit.calls if call.function == name}
    cluster = lab.cloud.kubernetes(PROJECT, REGION, PREPARED_CLUSTER["name"])
    if cluster.control_plane.calls[lab.deployment.accounts[name]]:
        used.add("kubernetes")
    clients = [(GOOGLE_CLIENTS | OTHER_CLIENTS)[each] for each in instance.imports()]
    unused = [each for each in clients if each not in used]
    cpu_ratio, peak = instance.first_cpu_seconds / bare.first_cpu_seconds, instance.peak_mib()
    return Start(instance.first_seconds, bare.first_seconds, cpu_ratio, peak, clients, unused)


def measure() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        rounds = [one_round(Path(folder)) for _ in range(ROUNDS)]
    starts = {
        name: Start(
            median(each[name].seconds for each in rounds),
            median(each[name].bare_seconds for each in rounds),
            median(each[name].cpu_ratio for each in rounds),
            max(each[name].peak_mib for each in rounds),
            rounds[0][name].clients,
            sorted({client for each in rounds for client in each[name].unused}),
        )
        for name in chain().functions
    }
    ratios = {name: start.seconds / start.bare_seconds for name, start in starts.items()}
    worst = max(ratios, key=lambda name: ratios[name])
    largest = max(starts, key=lambda name: starts[name].peak_mib)
    unused = [f"{client} in `{name}`" for name, start in starts.items() for client in start.unused]
    over_bare = f"Cold start to first answer over a bare function's, at worst (`{worst}`)"
    peak, source = starts[largest].peak_mib, TIMED_ON_STAND_INS
    lines = (
        (
            f"`{name}`",
            *(
                f"{n:.2f}"
                for n in (start.seconds, start.bare_seconds, ratios[name], start.cpu_ratio)
            ),
            f"{start.peak_mib:.0f}",
            ", ".join(sorted(start.clients)),
        )
        for name, start in starts.items()
    )
    return Row(
        [
            at_most(over_bare, ratios[worst], 1.5, "", source),
            Figure(
                "Clients imported and not used",
                ", ".join(unused) or "none",
                COUNTED,
                "none",
                not unused,
            ),
            at_most(f"Peak memory, at worst (`{largest}`)", peak, 512, "MiB", source, 0),
        ],
        table(
            (
                "Function",
                "First answer, s",
                "Bare, s",
                "Ratio",
                "In CPU time",
                "Peak MiB",
                "Clients",
            ),
            lines,
        ),
    )
