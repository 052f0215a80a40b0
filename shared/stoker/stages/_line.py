"""A benchmark's cells with `keep_warm` take turns, so that their pools are made only once."""

from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from stoker.cloud.errors import CloudError
from stoker.engine.cloud import Cloud
from stoker.engine.documents import Query
from stoker.engine.results import Wait
from stoker.engine.store import JOBS
from stoker.model.job import Job, Phase

_FAR_BACK_PAUSE = timedelta(minutes=5)
"""Each look reads the whole line, and a cell is woken when its turn comes."""


def wait_in_line(job: Job, cloud: Cloud) -> Wait | None:
    if not job.line or job.live() or job.placement.market:
        return None
    # The job may have left the line already, if this look has stalled past its lease.
    ahead = list(takewhile(lambda id: id != job.id, _in_turn(job.line, cloud)))
    if not ahead:
        return None
    look_at = cloud.now() + _FAR_BACK_PAUSE if len(ahead) > 1 else None
    return Wait(
        f"the pools of job {ahead[0]}, a cell of the same benchmark", "line", look_at=look_at
    )


def leave_line(job: Job, cloud: Cloud) -> None:
    """Once the job will not need machines again. Closing it would do as much, but wake nobody."""
    if not job.line or (job.ending and job.ending.retry):
        return
    line, job.line = job.line, None
    cloud.save()
    with suppress(CloudError):
        cloud.wake(_in_turn(line, cloud)[:1])


def _in_turn(line: str, cloud: Cloud) -> list[str]:
    """One that has begun comes first, whatever its age."""
    found = cloud.runtime.store.documents.query(Query(JOBS, [("line", "==", line)]))
    cells = (each.fields for each in found)
    turns = ((cell["phase"] == Phase.RESERVING, cell["created_at"], cell["id"]) for cell in cells)
    return [id for _, _, id in sorted(turns)]
