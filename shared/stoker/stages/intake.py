"""Turns a message on `job-requests` into a job, a rejection, a cancel or a changed limit."""

from datetime import datetime, timedelta

from stoker.cloud.errors import CloudError
from stoker.cloud.evidence import folder_for
from stoker.engine import log
from stoker.engine.benchmarks import History
from stoker.engine.documents import Conflict
from stoker.engine.push import Message
from stoker.engine.runtime import Runtime
from stoker.model.deployment import Deployment
from stoker.model.document import Document, read_document
from stoker.model.events import TOPICS, message
from stoker.model.fields import RequestError
from stoker.model.history import Acceptance, is_acceptance
from stoker.model.identity import JOB_ID, job_id, rejection_id, short_hash
from stoker.model.job import Job, NewerFormat, Outcome, Phase, Placement, Step
from stoker.model.output import Follow, is_follow
from stoker.model.reading import checked
from stoker.model.request import LONGEST_LABEL, Cancel, Extension, Request, is_cancel, is_extension
from stoker.plan.planner import admit, likeness
from stoker.stages._extension import extend

TOMBSTONE_LIFE = timedelta(hours=1)
_LONGEST_REASON = 4000


def intake(runtime: Runtime, received: Message) -> None:
    published_at = received.published_at or runtime.clock.now()
    document = None
    try:
        document = read_document(received.data)
        if is_extension(document):
            extend(runtime, checked(Extension, document), published_at)
        elif is_cancel(document):
            _cancel(runtime, checked(Cancel, document).cancel, published_at)
        elif is_follow(document):
            _follow(runtime, checked(Follow, document))
        elif is_acceptance(document):
            History(runtime.store.documents).accept(checked(Acceptance, document).accept)
        else:
            _accept(runtime, checked(Request, document), received.id, published_at)
    except RequestError as error:
        _reject(runtime, received.id, document, published_at, str(error))
    except (CloudError, Conflict, NewerFormat):
        raise
    except Exception as error:
        # Another delivery would only meet the same bug.
        log.error("the request could not be checked")
        reason = f"Stoker itself failed on this request: {error!r}"
        _reject(runtime, received.id, document, published_at, reason)


def _accept(runtime: Runtime, request: Request, message_id: str, published_at: datetime) -> None:
    store, request_id = runtime.store, request.request_id or message_id
    stored = store.load(job_id(request_id))
    job = stored.job if stored else _record(runtime, request, job_id(request_id), published_at)
    if job.parsed_request().digest() != request.digest():
        raise RequestError(
            f"request_id: {request_id!r} belongs to job {job.id}, whose request was different; "
            "use a new id"
        )
    # The record is written before this read, and a cancel's tombstone before its own second look,
    # so whichever comes second sees the other.
    now = runtime.clock.now()
    by_name = store.tombstone(job.name, now)
    by_id = store.tombstone(job.id, now) or (
        request_id != job.name and store.tombstone(request_id, now)
    )
    if by_id or (by_name and by_name >= job.published_at):
        job = store.cancel(job.id, now) or job
    if job.due_at:
        runtime.bus.publish(TOPICS[job.phase], message(job, wake_up=bool(job.cancelled_at)))


def _record(runtime: Runtime, request: Request, id: str, published_at: datetime) -> Job:
    deployment, now = runtime.deployment, runtime.clock.now()
    admit(request, deployment, id)
    project, retries = request.project or deployment.project, request.retries
    chosen = deployment.retries.model_dump(exclude_none=True) | retries.model_dump(
        exclude_none=True
    )
    job = Job(
        id=id,
        name=request.name,
        request=request.canonical(),
        simulated=deployment.simulated,
        project=project,
        published_at=published_at,
        created_at=now,
        phase=Phase.RESERVING,
        history=[Step(phase=Phase.RESERVING, at=now, attempt=1)],
        due_at=now,
        wait_seconds=deployment.wait_seconds(request),
        run_seconds=deployment.run_seconds(request),
        run_ceiling=request.limits.run_ceiling or 0,
        silence_seconds=request.limits.silence,
        keep_seconds=request.keep_on_failure,
        warm_seconds=request.keep_warm,
        preemptible=request.preemptible,
        line=_line(request, deployment),
        accelerator_hours=request.limits.accelerator_hours,
        cost=request.limits.cost,
        retries_left=chosen,
        placement=Placement(options=list(range(max(1, len(request.capacity))))),
        evidence=folder_for(deployment.evidence_bucket, id),
    )
    runtime.store.note_place(f"projects/{project}")
    if runtime.store.create(job):
        log.info("accepted", job)
        return job
    first = runtime.store.load(id)
    assert first
    return first.job


def _line(request: Request, deployment: Deployment) -> str | None:
    benchmark = request.metrics.benchmark
    alike = benchmark and request.keep_warm and likeness(request, deployment, Placement())
    return short_hash(f"{benchmark}/{alike}", 20) if alike else None


def _cancel(runtime: Runtime, reference: str, published_at: datetime) -> None:
    now = runtime.clock.now()
    target = _job_to_cancel(runtime, reference, published_at)
    if target is None:
        runtime.store.leave_tombstone(reference, published_at, now + TOMBSTONE_LIFE)
        target = _job_to_cancel(runtime, reference, published_at)
    job = runtime.store.cancel(target, now) if target else None
    if job and job.open:
        log.info("cancel received", job)
        runtime.wake(job)


def _follow(runtime: Runtime, asked: Follow) -> None:
    job = runtime.store.follow(asked.follow, asked.members, runtime.clock.now())
    if job and job.phase is Phase.RUNNING:
        runtime.wake(job)


def _job_to_cancel(runtime: Runtime, reference: str, published_at: datetime) -> str | None:
    store = runtime.store
    if JOB_ID.fullmatch(reference) and store.load(reference):
        return reference
    # A cancel that is delivered late must not hit a later job of the same name.
    named = [job.id for job in store.open_named(reference) if job.published_at <= published_at]
    if len(named) > 1:
        raise RequestError(
            f"cancel: {len(named)} open jobs are named {reference!r} ({', '.join(named[:10])}); "
            "cancel one by its id"
        )
    return named[0] if named else job_id(reference) if store.load(job_id(reference)) else None


def _reject(
    runtime: Runtime,
    message_id: str,
    document: Document | None,
    published_at: datetime,
    reason: str,
) -> None:
    now = runtime.clock.now()
    name = document.value.get("name") if document and isinstance(document.value, dict) else None
    job = Job(
        id=rejection_id(message_id),
        name=name[:LONGEST_LABEL] if isinstance(name, str) else "",
        request="{}",
        simulated=runtime.deployment.simulated,
        published_at=published_at,
        created_at=now,
        closed_at=now,
        phase=Phase.CLOSED,
        open=False,
        attempt=0,
        outcome=Outcome.REJECTED,
        reason=reason[:_LONGEST_REASON],
        history=[Step(phase=Phase.CLOSED, at=now, attempt=0)],
        due_at=now,
    )
    if runtime.store.create(job):
        log.warning(f"rejected: {reason}", job, event="job-closed", outcome=job.outcome)
        runtime.bus.publish(TOPICS[job.phase], message(job))
