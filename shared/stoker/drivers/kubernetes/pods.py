"""What a run's pods say about it."""

import re
from collections.abc import Sequence

from stoker.cloud.kubernetes import condition, holds
from stoker.drivers.driver import Member, RunState, Status
from stoker.model.addresses import Json
from stoker.model.job import Cause, Failure
from stoker.plan.family import DEVICE_CHECK

_USERS_MISTAKES = {
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
}
_LONGEST_DETAIL = 500
_STOPPED = 143


def members(pods: Sequence[Json], container: str) -> list[Member]:
    return [_member(pod, container) for pod in sorted(pods, key=_rank)]


def progress(pods: Sequence[Json], container: str, expected: int) -> Status:
    """Of a run that has been admitted and has not ended."""
    found, failure = members(pods, container), first_failure(pods)
    waiting = [pod for pod in sorted(pods, key=_rank) if _phase(pod) == "Pending"]
    if failure and any(map(_failed_device_check, pods)):
        # Under OnFailure the kubelet would try the check for ever.
        detail = f"{failure.member} on node {failure.node} {failure.detail}"
        return Status(RunState.FAILED, detail, found, failure, Cause.INFRASTRUCTURE, unfit=True)
    if failure or (len(pods) >= expected and not waiting):
        return Status(RunState.RUNNING, members=found, failure=failure)
    started = f"{len(pods) - len(waiting)} of {max(expected, len(pods))} pods have started"
    # Of several waiting pods, one that says why is worth more than one that is merely slow.
    for pod in sorted(waiting, key=lambda pod: _obstacle(pod)[0] not in _USERS_MISTAKES):
        reason, message = _obstacle(pod)
        if message:
            member, mistake = _member(pod), reason in _USERS_MISTAKES
            where = f" on node {member.node}" * bool(member.node)
            detail = f"{started}; {member.name}{where}: {reason}: {message}"[:_LONGEST_DETAIL]
            cause = Cause.SETUP if mistake else Cause.INFRASTRUCTURE
            return Status(RunState.STARTING, detail, found, cause=cause, hopeless=mistake)
    return Status(RunState.STARTING, started, found, cause=Cause.INFRASTRUCTURE)


def first_failure(pods: Sequence[Json]) -> Failure | None:
    """A pod that its Job is deleting was stopped because of another, and does not count."""
    failed = [
        pod
        for pod in pods
        if holds(pod, "DisruptionTarget")
        or _failed_device_check(pod)
        or (_phase(pod) == "Failed" and not pod["metadata"].get("deletionTimestamp"))
    ]
    if not failed:
        return _first_crash(pods)
    pod = min(
        failed, key=lambda p: (not _disruption(p), _ended(p).get("finishedAt") or "~", _rank(p))
    )
    member, ended, disruption = _member(pod), _ended(pod), _disruption(pod)
    detail = (
        f"was disrupted ({disruption})"
        if disruption
        else f"exited with code {ended.get('exitCode')}"
    )
    if unproven := _failed_device_check(pod):
        detail, ended = "failed the device check, so the workload was not started", {}
    if not disruption and ended.get("reason") not in (None, "Error"):
        detail += f" ({ended['reason']})"
    return Failure(
        member=member.name,
        node=member.node,
        exit_code=ended.get("exitCode"),
        detail=detail[:_LONGEST_DETAIL],
        disrupted=bool(disruption) or unproven,
    )


def _first_crash(pods: Sequence[Json]) -> Failure | None:
    """Under OnFailure the kubelet restarts the container, and the pod itself never fails."""
    crashes = [
        (ended.get("finishedAt") or "~", rank, ended["exitCode"], pod)
        for rank, pod in enumerate(sorted(pods, key=_rank))
        if not pod["metadata"].get("deletionTimestamp")
        for container in (pod.get("status") or {}).get("containerStatuses", [])
        if (ended := container.get("lastState", {}).get("terminated", {})).get("exitCode")
    ]
    if not crashes:
        return None
    *_, code, pod = min(crashes, key=lambda crash: crash[:2])
    member, detail = _member(pod), f"exited with code {code}"
    return Failure(
        member=member.name, node=member.node, exit_code=code, detail=detail, restarted=True
    )


def any_unfit(pods: Sequence[Json]) -> bool:
    return any(map(_failed_device_check, pods))


def any_unended(pods: Sequence[Json]) -> bool:
    return any(_phase(pod) == "Running" for pod in pods)


def _member(pod: Json, container: str = "") -> Member:
    """Its id names the container whose output matters."""
    metadata, spec = pod["metadata"], pod["spec"]
    names = [each["name"] for each in spec["containers"]]
    read = (
        DEVICE_CHECK if _failed_device_check(pod) else container if container in names else names[0]
    )
    host = spec.get("hostname") or metadata["name"]
    jobset = (metadata.get("labels") or {}).get("jobset.sigs.k8s.io/jobset-name", "")
    return Member(
        f"{metadata['name']}/{read}",
        host.removeprefix(f"{jobset}-"),
        spec.get("nodeName", ""),
        host,
        (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed"),
    )


def _failed_device_check(pod: Json) -> bool:
    return any(
        each.get(when, {}).get("terminated", {}).get("exitCode", 0) not in (0, _STOPPED)
        for each in (pod.get("status") or {}).get("initContainerStatuses", [])
        for when in ("state", "lastState")
        if each["name"] == DEVICE_CHECK
    )


def _rank(pod: Json) -> list[str | int]:
    """worker-0-2 before worker-0-10."""
    return [int(p) if p.isdigit() else p for p in re.split(r"(\d+)", _member(pod).name)]


def _phase(pod: Json) -> str:
    return str((pod.get("status") or {}).get("phase", "Pending"))


def _states(pod: Json, state: str) -> list[Json]:
    status = pod.get("status") or {}
    containers = [*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])]
    return [each["state"][state] for each in containers if state in each.get("state", {})]


def _ended(pod: Json) -> Json:
    return next((ended for ended in _states(pod, "terminated") if ended.get("exitCode")), {})


def _disruption(pod: Json) -> str:
    """The kubelet gives a pod-level reason when it rejects a pod or its node shuts down."""
    if holds(pod, "DisruptionTarget"):
        return str((condition(pod, "DisruptionTarget") or {}).get("reason", "DisruptionTarget"))
    return str(pod["status"].get("reason", ""))


def _obstacle(pod: Json) -> tuple[str, str]:
    scheduled = condition(pod, "PodScheduled")
    if scheduled and scheduled["status"] != "True":
        return scheduled.get("reason", ""), scheduled.get("message", "")
    waiting = next(iter(_states(pod, "waiting")), {})
    return waiting.get("reason", ""), waiting.get("message", "")
