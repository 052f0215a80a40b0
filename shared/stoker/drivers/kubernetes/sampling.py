"""Follows the start of a run of any size in at most two calls."""

from collections.abc import Sequence
from dataclasses import replace

from stoker.cloud.kubernetes import PAGE, Kubernetes, Labels
from stoker.drivers.driver import RunState, Status
from stoker.drivers.kubernetes import pods
from stoker.model.addresses import Json

_UNSTARTED = {"status.phase": "Pending"}


def progress(
    kubernetes: Kubernetes, namespace: str, own: Labels, container: str, expected: int
) -> Status:
    """Lists every pod only when none is seen waiting, or one has failed.

    Pods come in the order of their names, so the first page has the lead.
    """

    def first_page(fields: Labels | None = None) -> Sequence[Json]:
        return kubernetes.list("v1", "Pod", namespace, own, fields=fields, at_most=PAGE)

    if expected >= PAGE:
        sample = first_page()
        if len(sample) < PAGE:
            return pods.progress(sample, container, expected)
        if not any(map(_waits, sample)):
            sample = list({_name(pod): pod for pod in (*sample, *first_page(_UNSTARTED))}.values())
        status = pods.progress(sample, container, expected)
        if status.state is RunState.STARTING and any(map(_waits, sample)):
            return replace(status, detail=f"at least {status.detail}")
    return pods.progress(kubernetes.list("v1", "Pod", namespace, own), container, expected)


def _waits(pod: Json) -> bool:
    return bool((pod.get("status") or {}).get("phase", "Pending") == "Pending")


def _name(pod: Json) -> str:
    return str(pod["metadata"]["name"])
