"""Publishing, finding, following and cancelling one job."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import islice

from stoker.cloud.errors import TRANSIENT, Unavailable
from stoker.engine.runtime import Runtime
from stoker.model.events import REQUESTS
from stoker.model.fields import RequestError
from stoker.model.identity import job_id, rejection_id
from stoker.model.job import Job
from stoker.model.request import Request, one_line

INTAKE_SECONDS = 90
OUTAGE_SECONDS = 120
_REPORT_SECONDS = 30
_MOST_NAMESAKES = 200

Holds = Callable[[Job], bool]


class NoSuchJob(RequestError):
    pass


def anywhere(_: Job) -> bool:
    return True


def publish(runtime: Runtime, request: Request) -> Job:
    """Returns once intake has answered, and raises its reason if that is a rejection."""
    # With an id of our own, a publish that the client sends twice still makes one job.
    request = request.model_copy(update={"request_id": request.request_id or str(uuid.uuid4())})
    message_id = runtime.bus.publish(REQUESTS, request.canonical().encode())
    id = job_id(str(request.request_id))
    for _ in until_intake_answers(f"the request was published, and may still start as job {id}"):
        accepted = runtime.store.load(id)
        if accepted and accepted.job.parsed_request().digest() == request.digest():
            break
        if rejected := runtime.store.load(rejection_id(message_id)):
            raise RequestError(str(rejected.job.reason))
    assert accepted
    return accepted.job


def until_intake_answers(what_was_sent: str) -> Iterator[None]:
    """Paces a loop that looks for the answer, and raises when none has come in time."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < INTAKE_SECONDS:
        yield
        time.sleep(0.05 if waited < 1 else 0.2)
    raise Unavailable(
        f"{what_was_sent}, but intake has not answered in {INTAKE_SECONDS} s; "
        "`stoker doctor` checks the deployment"
    )


def find(runtime: Runtime, reference: str, holds: Holds = anywhere) -> Job:
    """By id; else the newest of that name; else by request id."""
    try:
        name = one_line(reference)
    except ValueError:
        name = ""
    job = runtime.store.find(name) if name else None
    if job is None:
        raise NoSuchJob(f"there is no job {reference[:300]!r}; `stoker list` shows the jobs")
    if holds(job):
        return job
    namesakes = runtime.store.newest_first([("name", "==", name)], batch=20)
    if older := next(filter(holds, islice(namesakes, _MOST_NAMESAKES)), None):
        return older
    raise NoSuchJob(
        f"there is no job {name!r} in that place, though {job.id} is elsewhere; "
        "leave out --cluster, --location, --project and --gke-namespace"
    )


def one_open_job(runtime: Runtime, reference: str, holds: Holds = anywhere) -> Job:
    """The job that a change is meant for. It has closed only if no open one has that name."""
    found = find(runtime, reference, holds)
    by_name = found.id != reference.strip()
    named = list(filter(holds, runtime.store.open_named(one_line(reference)))) if by_name else []
    if len(named) > 1:
        ids = ", ".join(job.id for job in named)
        raise RequestError(
            f"{len(named)} open jobs are named {reference!r} ({ids}); give the id of one"
        )
    return named[0] if named else found


def updates(runtime: Runtime, job: Job, *, longest_pause: float = 2) -> Iterator[Job]:
    """The record, again and again, until the job has closed and has its figures."""
    began = answered = time.monotonic()
    closed: float | None = None
    while True:
        yield job
        now = time.monotonic()
        closed = closed or (None if job.open else now)
        # The figures come a moment after the job has closed.
        if closed and (job.due_at is None or now > closed + _REPORT_SECONDS):
            return
        time.sleep(0.25 if now < began + 60 else longest_pause)
        try:
            stored = runtime.store.load(job.id)
        except TRANSIENT:
            if time.monotonic() > answered + OUTAGE_SECONDS:
                raise
            continue
        if stored is None:
            raise NoSuchJob(f"the record of job {job.id} was deleted while it was followed")
        job, answered = stored.job, time.monotonic()


def send_cancel(runtime: Runtime, id: str) -> None:
    runtime.bus.publish(REQUESTS, json.dumps({"cancel": id}).encode())


def once_cancelled(runtime: Runtime, id: str) -> Job:
    """When the record shows the cancel, or that the job closed first."""
    for _ in until_intake_answers(f"the cancel of job {id} was published"):
        job = find(runtime, id)
        if job.cancelled_at or not job.open:
            break
    return job


def cancel(runtime: Runtime, job: Job) -> Job:
    if not job.open:
        return job
    send_cancel(runtime, job.id)
    return once_cancelled(runtime, job.id)
