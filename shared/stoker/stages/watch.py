"""Follows the workload to its end, and names the cause."""

from contextlib import suppress
from datetime import datetime, timedelta

from stoker.cloud.errors import CloudError
from stoker.drivers.driver import RunState, Status
from stoker.engine.cloud import Cloud
from stoker.engine.results import Advance, Fail, Result, Wait
from stoker.engine.runner import Stage
from stoker.metrics.verdicts import criteria_for, judge
from stoker.model.job import Cause, Job, Phase, Tier
from stoker.plan.parts import Plan, Workload
from stoker.stages import _output, _runs
from stoker.stages._building import listed
from stoker.stages._silence import silence

HOPELESS_PATIENCE = timedelta(minutes=3)
"""For an image that cannot be pulled, in case the registry only stumbled."""
LOG_PATIENCE = timedelta(minutes=5)
VERDICT_PATIENCE = timedelta(seconds=75)
"""Kubernetes takes most of a minute to see that a node has gone; its peers' programs do not."""


def watch(job: Job, plan: Plan, cloud: Cloud) -> Result:
    assert plan.workload
    workload, now = plan.workload, cloud.now()
    run = job.runs[workload.key]
    status = cloud.driver.status(run, workload)
    _runs.note(run, status)
    cloud.saw_end(status.ended_at)
    if run.first_failure:
        job.exit_code = run.first_failure.exit_code
    _note_own_check(job, workload, status)
    _output.copy(job, status, cloud)

    if status.state is RunState.SUCCEEDED:
        return _succeeded(job, workload, cloud)
    if status.state is RunState.FAILED:
        return _failed(job, workload, status, cloud)
    if status.state is RunState.RUNNING:
        return _running(job, workload, cloud)

    run.heard_at = None
    job.stop_run_clock(now)
    queued, placed = status.state is RunState.QUEUED, any(member.node for member in status.members)
    reason = f"{'admission' if queued else 'the workload to start'} ({status.detail})"
    if status.hopeless:
        return Wait(reason, "stuck", job.since("stuck", now) + HOPELESS_PATIENCE, status.cause)
    # Waiting for a turn or for nodes costs nothing. Once machines stand idle for the job, it does.
    idle = placed or (job.live(Tier.MACHINES) and not plan.waits_for_nodes)
    step = "start" if idle else "queue"
    deadline = job.since(step, now) + timedelta(seconds=plan.start_seconds) if idle else None
    return Wait(reason, step, deadline, status.cause)


def _running(job: Job, workload: Workload, cloud: Cloud) -> Result:
    job.running_since, job.false_starts = job.running_since or cloud.now(), 0
    # A log that cannot be read is not a silent one.
    with suppress(CloudError):
        text = _runs.save_lead_log(job, workload.key, cloud, _runs.TAIL_LINES)
        _keep_tail(job, text)
        if silent := silence(job, job.runs[workload.key], text, cloud):
            return silent
    restart_at = _restart_at(job, job.running_since)
    if restart_at and cloud.now() >= restart_at:
        reason = "the workload is restarted, since the cluster cannot extend its first deadline"
        return Fail(reason, Cause.EXTENSION)
    soon = _output.next_look(job, cloud.now())
    return Wait("the workload to end", "run", restart_at, Cause.EXTENSION, not_after=soon)


def _restart_at(job: Job, running_since: datetime) -> datetime | None:
    if job.run_seconds <= job.run_seconds_granted:
        return None
    return running_since + timedelta(seconds=job.run_seconds_granted - job.run_seconds_used)


def _note_own_check(job: Job, workload: Workload, status: Status) -> None:
    started = status.state in (RunState.RUNNING, RunState.SUCCEEDED)
    if not workload.checks_itself or job.running_since:
        return
    if started or (status.state is RunState.FAILED and status.cause is Cause.WORKLOAD):
        job.note_check(workload.checks_itself, "passed", "inside the workload's own admission")
    elif status.state is RunState.FAILED:
        job.note_check(workload.checks_itself, "failed", status.detail)


def _succeeded(job: Job, workload: Workload, cloud: Cloud) -> Result:
    job.exit_code = 0
    criteria = criteria_for(job.parsed_request().metrics, workload.criteria)
    if not criteria:
        with suppress(CloudError):
            _keep_tail(job, _runs.save_lead_log(job, workload.key, cloud, _runs.WHOLE_LOG_LINES))
        return Advance()
    try:
        text = _runs.save_lead_log(job, workload.key, cloud, _runs.WHOLE_LOG_LINES)
    except CloudError as error:
        give_up = job.since("last log", cloud.now()) + LOG_PATIENCE
        if cloud.now() < give_up:
            reason = f"the workload's whole log ({error})"
            return Wait(reason, "last log", not_after=give_up, run_has_ended=True)
        job.note(f"the workload's whole log could not be read, so it was not judged: {error}")
        return Advance()
    _keep_tail(job, text)
    if problems := judge((text or "").splitlines(), criteria).problems:
        found = listed([problem.text for problem in problems])
        return Fail(f"the workload exited with code 0, but its log shows: {found}", Cause.WORKLOAD)
    return Advance()


def _failed(job: Job, workload: Workload, status: Status, cloud: Cloud) -> Result:
    failure = status.failure
    culprit = next((m for m in status.members if failure and m.name == failure.member), None)
    if culprit:
        with suppress(CloudError):
            _keep_tail(job, _runs.save_log(job, workload.key, culprit, cloud))
    now = cloud.now()
    since = job.since("verdict", now)
    if status.unsettled and now < since + VERDICT_PATIENCE:
        if since == now:
            with suppress(CloudError):
                _runs.save_logs(job, workload.key, status.members, now + _runs.EVIDENCE_TIME, cloud)
        reason = "the other workers to end, which shows whether a node was lost"
        return Wait(reason, "verdict", run_has_ended=True)
    return _runs.failure_of(job, status, f"the workload failed: {status.detail}")


def _keep_tail(job: Job, text: str | None) -> None:
    if text:
        job.log_tail = _runs.tail(text)


stage = Stage(Phase.RUNNING, watch)
