"""What workloads and probes have in common: one start, and logs saved as they go."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from stoker.cloud.errors import CloudError
from stoker.drivers.driver import Member, Status
from stoker.engine import log
from stoker.engine.cloud import Cloud
from stoker.engine.results import Fail, Wait
from stoker.model.identity import short_hash
from stoker.model.job import WORKLOAD, Cause, Job, Run
from stoker.plan.parts import Workload
from stoker.stages import _output
from stoker.stages._building import build, listed

TAIL_LINES, WHOLE_LOG_LINES = 2000, 200_000
TAIL_CHARACTERS = 4000
EVIDENCE_TIME = timedelta(seconds=20)
"""The accelerators are still billing meanwhile."""
START_PATIENCE = timedelta(minutes=15)


def start(job: Job, workload: Workload, cloud: Cloud) -> Run | Wait | Fail:
    """Creates it held, records which object it is, and only then lets that one start."""
    run, own = job.runs.get(workload.key), workload.resources[-1]
    if run is None:
        built = build(job, workload.resources, cloud)
        if isinstance(built, Fail):
            return built
        if built.waiting:
            return Wait(built.reason, "create", job.since("create", cloud.now()) + START_PATIENCE)
        identity = built.identities.get(own.key) or cloud.observe(own).identity
        if not identity:
            return Fail(f"{own.title} was deleted by someone else", Cause.SETUP)
        run = job.runs[workload.key] = Run(
            name=own.name, identity=identity, container=workload.container
        )
        cloud.save()
    if run.released_at is None:
        cloud.driver.start(run, workload)
        run.released_at = cloud.now()
    return run


def note(run: Run, status: Status) -> None:
    run.first_failure = run.failure(status.failure)
    if status.members:
        run.lead, run.lead_name = status.members[0].id, status.members[0].name


def cause_of_loss(job: Job) -> Cause:
    """Nothing tells a reclaimed Spot machine from a broken one, and it is far more likely."""
    options = job.parsed_request().capacity
    spot = options and options[job.placement.option].model == "spot"
    return Cause.PREEMPTION if spot else Cause.INFRASTRUCTURE


def failure_of(job: Job, status: Status, reason: str) -> Fail:
    lost = status.cause is Cause.INFRASTRUCTURE and not status.unfit
    cause = cause_of_loss(job) if lost else status.cause
    return Fail(reason, cause, status.suspects, status.blameless)


def log_name(job: Job, key: str, member: str) -> str:
    return f"attempt-{job.attempt}/{key}/{member}.log"


def save_lead_log(job: Job, key: str, cloud: Cloud, lines: int) -> str | None:
    """Raises if the log cannot be read. A bucket that fails does not disturb the run."""
    run = job.runs[key]
    text = cloud.driver.logs(run, run.lead, lines) if run.lead else None
    if text and (digest := short_hash(text, 12)) != run.log_digest:
        name = log_name(job, key, run.lead_name)
        if _keep(job, {name: text}, cloud):
            run.log, run.log_digest = name, digest
    return text


def save_log(job: Job, key: str, member: Member, cloud: Cloud) -> str | None:
    run, name = job.runs[key], log_name(job, key, member.name)
    if member.id == run.lead:
        return save_lead_log(job, key, cloud, WHOLE_LOG_LINES)
    text = cloud.driver.logs(run, member.id, WHOLE_LOG_LINES)
    if text:
        _keep(job, {name: text}, cloud)
    return text


def save_logs(job: Job, key: str, members: Sequence[Member], end: datetime, cloud: Cloud) -> None:
    run = job.runs[key]
    for batch in _output.last_batches(run, members):
        if cloud.now() > end:
            return
        whole = _output.copy_the_rest(job, batch, cloud) if key == WORKLOAD else {}
        texts = {}
        for member in batch:
            if member.id == run.lead:
                output = save_lead_log(job, key, cloud, WHOLE_LOG_LINES)
                if output and not run.first_failure:
                    job.log_tail = tail(output)
            elif member.id in whole:
                texts[log_name(job, key, member.name)] = whole[member.id].decode(errors="replace")
            elif cloud.now() <= end and (
                text := cloud.driver.logs(run, member.id, WHOLE_LOG_LINES)
            ):
                texts[log_name(job, key, member.name)] = text
        _keep(job, texts, cloud)


def tail(text: str) -> str:
    cut = text[-TAIL_CHARACTERS:]
    return cut.partition("\n")[2] or cut if len(text) > len(cut) else cut


def _keep(job: Job, texts: Mapping[str, str], cloud: Cloud) -> bool:
    try:
        cloud.evidence.write_all(texts)
    except CloudError as error:
        log.warning(f"{listed(list(texts))} was not saved: {error}", job)
        return False
    return True
