"""Starts, follows and reads a JobSet or a Job."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from stoker.cloud.errors import NotFound, Refused
from stoker.cloud.kind import moment
from stoker.cloud.kubernetes import Kubernetes, condition, holds
from stoker.cloud.session import Session
from stoker.drivers.driver import Finding, Member, RunState, Status
from stoker.drivers.kubernetes import admission, pods, sampling
from stoker.drivers.kubernetes.checks import Inspection
from stoker.drivers.kubernetes.diagnosis import diagnose
from stoker.drivers.kubernetes.output import output
from stoker.model.addresses import Json, ObjectAddress
from stoker.model.identity import JOB_LABEL
from stoker.model.job import Cause, Run, Scope
from stoker.model.output import Part
from stoker.plan.family import POOL_LABEL
from stoker.plan.parts import Check, Kinds, Workload, merged

_POD_LABELS = {"JobSet": "jobset.sigs.k8s.io/jobset-name", "Job": "batch.kubernetes.io/job-name"}


class KubernetesDriver:
    def __init__(self, scope: Scope, session: Session) -> None:
        self._scope, self._session = scope, session

    def inspect(self, checks: Sequence[Check]) -> list[Finding]:
        return Inspection(self._kubernetes, self._nodes(), self._scope.left_out).run(checks)

    def start(self, run: Run, workload: Workload) -> None:
        if not _is_standing(run):
            # The API server refuses to change a UID, so this cannot touch a namesake.
            patch = merged(workload.release, {"metadata": {"uid": run.identity}})
            self._kubernetes.patch(ObjectAddress.parse(run.name), patch)

    def status(self, run: Run, workload: Workload) -> Status:
        if _is_standing(run):
            return self._standing(run)
        address = ObjectAddress.parse(run.name)
        found = self._kubernetes.get(address)
        metadata = found["metadata"] if found else {}
        if not found or metadata["uid"] != run.identity or metadata.get("deletionTimestamp"):
            gone = f"{address.kind} {address.name} was deleted by someone else"
            return Status(RunState.FAILED, gone, cause=Cause.SETUP)
        for done in ("Completed", "Complete"):
            if holds(found, done):
                ended_at = _since(found, done)
                return Status(RunState.SUCCEEDED, members=self.members(run), ended_at=ended_at)
        if holds(found, "Failed"):
            own, nodes = self._pods(run), self._nodes()
            failed = diagnose(run, found, own, nodes, self._scope, workload.nodes, self._kubernetes)
            return replace(failed, ended_at=_since(found, "Failed"))
        if found["spec"].get("suspend"):
            why = admission.explain(self._kubernetes, address.namespace, run.identity)
            return Status(RunState.QUEUED, why, cause=Cause.SETUP)
        if run.lead and _all_ready(found):
            return Status(RunState.RUNNING)
        labels, expected = _pod_labels(address), workload.pods or workload.nodes
        return sampling.progress(
            self._kubernetes, address.namespace, labels, run.container, expected
        )

    def members(self, run: Run) -> list[Member]:
        return [] if _is_standing(run) else pods.members(self._pods(run), run.container)

    def logs(self, run: Run, member: str, lines: int) -> str | None:
        pod, container = member.split("/")
        try:
            return self._kubernetes.log(self._scope.namespace, pod, container, lines)
        except (NotFound, Refused):
            return None

    def output(self, run: Run, cursors: Mapping[str, str]) -> dict[str, Part | None]:
        return output(self._kubernetes, self._scope.namespace, cursors)

    def collect(self, run: Run, write: Callable[[str, bytes], None]) -> bool:
        """Pods write their outputs to a mount, so there is nothing to fetch."""
        return True

    def evidence(self, job_id: str) -> Iterator[tuple[str, str]]:
        namespace, nodes = self._scope.namespace, self._nodes()
        own = self._kubernetes.list("v1", "Pod", namespace, {JOB_LABEL: job_id})
        yield "nodes.json", _summary(nodes)
        yield "pods.json", _summary(own)
        names = {each["metadata"]["name"] for each in (*nodes, *own)}
        # Events about nodes are filed in the default namespace.
        events = [
            event
            for each in dict.fromkeys((namespace, "default"))
            for event in self._kubernetes.list("v1", "Event", each)
            if (name := event["involvedObject"].get("name", "")) in names or job_id in name
        ]
        yield "events.json", json.dumps(events, indent=1)

    @cached_property
    def _kubernetes(self) -> Kubernetes:
        return self._session.kubernetes(self._scope.cluster)

    def _nodes(self) -> Sequence[Json]:
        nodes = self._kubernetes.list("v1", "Node", labels={POOL_LABEL: self._scope.pools})
        return [node for node in nodes if node["metadata"]["name"] not in self._scope.left_out]

    def _pods(self, run: Run) -> Sequence[Json]:
        address = ObjectAddress.parse(run.name)
        return self._kubernetes.list("v1", "Pod", address.namespace, _pod_labels(address))

    def _standing(self, run: Run) -> Status:
        with suppress(NotFound):
            cluster = self._session.cluster(run.name)
            if cluster.id == run.identity and cluster.status.name != "STOPPING":
                return Status(RunState.RUNNING)
        return Status(RunState.FAILED, "the cluster was deleted by someone else", cause=Cause.SETUP)


def _is_standing(run: Run) -> bool:
    return run.name.split("/")[6] == Kinds.STANDING


def _pod_labels(address: ObjectAddress) -> dict[str, str]:
    return {_POD_LABELS[address.kind]: address.name}


def _since(found: Json, name: str) -> datetime | None:
    return moment((condition(found, name) or {}).get("lastTransitionTime"))


def _all_ready(found: Json) -> bool:
    """A JobSet counts Jobs, and a Job is ready when all its pods are."""
    status, spec = found.get("status") or {}, found["spec"]
    counts = status.get("replicatedJobsStatus") or [status]
    ready = sum(each.get("ready", 0) + each.get("succeeded", 0) for each in counts)
    wanted = sum(job.get("replicas", 1) for job in spec.get("replicatedJobs", []))
    return bool(ready >= (wanted or spec.get("parallelism", 1)))


def _summary(items: Sequence[Json]) -> str:
    """Without a pod's specification, which repeats the request, or a node's list of images."""
    kept = [
        {
            "name": item["metadata"]["name"],
            "labels": item["metadata"].get("labels"),
            "annotations": {
                k: v
                for k, v in (item["metadata"].get("annotations") or {}).items()
                if "driver-version" in k
            },
            **{
                k: v
                for k, v in item.get("spec", {}).items()
                if k in ("nodeName", "taints", "unschedulable")
            },
            "status": {k: v for k, v in item.get("status", {}).items() if k != "images"},
        }
        for item in items
    ]
    return json.dumps(kept, indent=1)
