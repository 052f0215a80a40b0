"""Runs a stage. Everything about leases, limits, timers and repeated events is here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

from stoker.cloud.errors import TRANSIENT, CloudError, Denied, NoCapacity, NotFound, OutOfTime
from stoker.engine import log
from stoker.engine.cloud import Cancelled, Cloud
from stoker.engine.giving_way import giving_way
from stoker.engine.lease import LEASE, Contended, Holding, LeaseLost
from stoker.engine.push import Message
from stoker.engine.results import Fail, Result, Wait
from stoker.engine.runtime import Runtime
from stoker.engine.transitions import interruption, settle
from stoker.model.events import TOPICS, Event, message
from stoker.model.fields import RequestError
from stoker.model.job import Cause, Job, Phase
from stoker.plan.parts import Plan

LEASE_RETRY_SECONDS = 5
MOST_CRASHES = 5
"""Then the job is ended, so that a bug in Stoker cannot keep machines running."""
_OUTAGE_PATIENCE = timedelta(minutes=30)
_DENIAL_PATIENCE = timedelta(minutes=15)
"""A grant may be missing for a moment, and that must not end a healthy workload."""
_MUST_FINISH = (Phase.RELEASING, Phase.CLOSED)
_CAUSES: dict[type, Cause] = {NoCapacity: Cause.CAPACITY, NotFound: Cause.INFRASTRUCTURE}


@dataclass(frozen=True)
class Stage:
    phase: Phase
    decide: Callable[[Job, Plan, Cloud], Result]

    def __call__(self, runtime: Runtime, received: Message) -> None:
        if event := Event.parse(received.data):
            run(self, runtime, event)
        else:
            log.warning(f"message {received.id} names no job")


def run(stage: Stage, runtime: Runtime, event: Event) -> None:
    stored = runtime.store.load(event.job)
    if stored is None or stored.job.due_at is None:
        return
    if stored.job.phase is not stage.phase or event.seq not in (None, stored.job.seq):
        _set_timer(runtime, stored.job)
        return
    seen = stored.job.model_copy()
    holding = Holding.take(runtime, stored)
    if holding is None:
        _try_again_soon(runtime, seen, event)
        return

    cloud = Cloud(runtime, holding)
    try:
        before = _done_so_far(holding.job)
        result = _decide(stage, holding.job, cloud)
        if isinstance(result, Wait) and _done_so_far(holding.job) != before:
            # Most of what Kubernetes is asked for takes far less than the shortest poll.
            result = replace(result, look_at=result.look_at or cloud.now())
        job = holding.finish(lambda job: settle(job, result, cloud.now(), cloud.ended_at))
    except LeaseLost:
        log.warning("the lease ran out and another invocation took over", holding.job)
        return
    finally:
        cloud.close()
    _tell(seen, job)
    # A function may publish to the topics that follow it, and not to its own.
    if job.phase is not seen.phase and job.due_at and job.due_at <= runtime.clock.now():
        runtime.bus.publish(TOPICS[job.phase], message(job))
    else:
        _set_timer(runtime, job)


def _decide(stage: Stage, job: Job, cloud: Cloud) -> Result:
    stopped = interruption(job, cloud.now())
    # A workload gets one last look at its limit, since it may have just finished.
    if stopped and (job.phase is not Phase.RUNNING or stopped.cause is Cause.CANCEL):
        return stopped
    crashes, job.crashes = job.crashes, 0
    try:
        return _look(stage, job, cloud)
    except (OutOfTime, Cancelled):
        return _same_wait(job, cloud, at_once=True)
    except Contended:
        return _same_wait(job, cloud)
    except (CloudError, RequestError) as error:
        if isinstance(error, TRANSIENT) or job.phase in _MUST_FINISH:
            return _same_wait(job, cloud, f"a call to succeed: {error}")
        if isinstance(error, Denied) and job.phase is Phase.RUNNING:
            give_up = job.since("denied", cloud.now()) + _DENIAL_PATIENCE
            return Wait(f"access to come back: {error}", "denied", give_up, Cause.SETUP)
        return Fail(str(error), _CAUSES.get(type(error), Cause.SETUP))
    except LeaseLost:
        raise
    except Exception as error:
        log.error("the stage failed", job)
        job.crashes = crashes + 1
        if job.crashes >= MOST_CRASHES and job.phase not in _MUST_FINISH:
            return Fail(f"Stoker itself failed while {job.phase}: {error!r}", Cause.SETUP)
        return _same_wait(job, cloud, f"another try after an error in Stoker: {error!r}")


def _done_so_far(job: Job) -> object:
    """Changes only a few times in a job's life, so it cannot keep a stage spinning."""
    released = [key for key, run in job.runs.items() if run.released_at]
    return [entry.state for entry in job.ledger], len(job.fixtures), released


def _look(stage: Stage, job: Job, cloud: Cloud) -> Result:
    if job.phase in _MUST_FINISH:
        return stage.decide(job, Plan(), cloud)
    if job.phase is not Phase.RUNNING:
        return giving_way(job, cloud) or stage.decide(job, cloud.plan(), cloud)
    # A workload that has just ended is not run again.
    result = stage.decide(job, cloud.plan(), cloud)
    goes_on = isinstance(result, Wait) and not result.run_has_ended
    return (goes_on and giving_way(job, cloud)) or result


def _same_wait(job: Job, cloud: Cloud, reason: str = "", *, at_once: bool = False) -> Wait:
    """The stage reached no conclusion, so the deadline that it last gave still holds."""
    last, look_at = job.waiting, cloud.now() if at_once else None
    if last:
        # Teardown never gives up, so a deadline that has passed would have it look without pause.
        lapsed = job.phase in _MUST_FINISH and last.deadline and last.deadline <= cloud.now()
        deadline = None if lapsed else last.deadline
        return Wait(reason or last.reason, last.step, deadline, look_at=look_at)
    holds_machines = job.phase not in (Phase.RESERVING, *_MUST_FINISH)
    deadline = job.phase_since + _OUTAGE_PATIENCE if holds_machines else None
    return Wait(reason or "its next turn", "", deadline, look_at=look_at)


def _set_timer(runtime: Runtime, job: Job) -> None:
    if job.due_at:
        runtime.bus.set_timer(f"{job.id}-{job.seq}", job.due_at, TOPICS[job.phase], message(job))


def _try_again_soon(runtime: Runtime, job: Job, event: Event) -> None:
    """Named by its time slot, so any number of duplicates make one timer."""
    now, lease = runtime.clock.now(), job.lease
    # The longer a lease has been held, the likelier that its holder is dead.
    pause = min(now - (lease.until - LEASE), lease.until - now) if lease else timedelta(0)
    at = now + max(pause, timedelta(seconds=LEASE_RETRY_SECONDS))
    slot = int(at.timestamp()) // LEASE_RETRY_SECONDS
    name = f"{job.id}-{'wake' if event.seq is None else event.seq}-retry-{slot}"
    runtime.bus.set_timer(name, at, TOPICS[job.phase], message(job, wake_up=event.seq is None))


def _tell(before: Job, job: Job) -> None:
    if job.phase is not before.phase and job.phase is Phase.CLOSED and not job.warm:
        log.info(f"{job.outcome}: {job.reason}", job, event="job-closed", outcome=job.outcome)
    elif job.phase is not before.phase:
        log.info(f"now {job.phase}" + f": {job.reason}" * bool(job.reason), job)
    elif job.waiting and (not before.waiting or before.waiting.reason != job.waiting.reason):
        log.info(f"waiting for {job.waiting.reason}", job)
