"""Turns a log entry about a cluster, a pool, a JobSet or a VM into an early look at its job."""

import json
from collections.abc import Iterator
from typing import Any

from stoker.engine import log
from stoker.engine.push import Message
from stoker.engine.runtime import Runtime
from stoker.model.identity import JOB_ID
from stoker.model.job import Job

_MOST_RECORDS = 100
_NAMES = (
    ("jsonPayload", "involvedObject", "name"),
    ("protoPayload", "resourceName"),
    ("resource", "labels", "nodepool_name"),
    ("resource", "labels", "cluster_name"),
)


def wake(runtime: Runtime, received: Message) -> None:
    """Only ever shortens a wait, so an entry that names no open job is simply dropped."""
    try:
        entry = json.loads(received.data)
    except (ValueError, RecursionError):
        return
    named = (found for path in _NAMES for found in JOB_ID.findall(_at(entry, path)))
    for job in _with_heirs(runtime, list(named)):
        if job.open:
            log.info("woken by a signal", job)
            runtime.wake(job)


def _with_heirs(runtime: Runtime, ids: list[str]) -> Iterator[Job]:
    """Warm pools keep the name of the job that made them, whoever has them now."""
    seen: set[str] = set()
    while ids and len(seen) < _MOST_RECORDS:
        id = ids.pop(0)
        if id not in seen and (stored := runtime.store.load(id)):
            yield stored.job
            ids += stored.job.heirs
        seen.add(id)


def _at(value: Any, path: tuple[str, ...]) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
