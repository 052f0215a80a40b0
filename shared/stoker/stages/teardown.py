"""Saves the evidence, deletes what the ledger holds, and reads each deletion back."""

import json
from contextlib import suppress
from datetime import timedelta

from stoker.cloud.errors import CloudError, OutOfTime
from stoker.engine import log
from stoker.engine.cloud import Cloud
from stoker.engine.results import Advance, Result, Wait
from stoker.engine.runner import Stage
from stoker.model.durations import format_duration
from stoker.model.job import WORKLOAD, Ending, Entry, Job, Phase, Tier
from stoker.plan.parts import Plan
from stoker.stages import _output, _runs
from stoker.stages._assessment import assess
from stoker.stages._building import listed
from stoker.stages._keeping import keep_for_debugging
from stoker.stages._line import leave_line
from stoker.stages._releasing import in_words, release
from stoker.stages._warm import keep_warm, pass_on

OUTPUTS_TIME = timedelta(minutes=10)
STUCK_AFTER, ALERT_EVERY = timedelta(minutes=45), timedelta(minutes=5)
_EVIDENCE_TRIES = 2


def teardown(job: Job, _plan: Plan, cloud: Cloud) -> Result:
    ending = job.ending
    assert ending
    if not ending.evidence_saved and ending.evidence_tries < _EVIDENCE_TRIES and job.live():
        # Counted beforehand, so that evidence which kills the function cannot block the deletes.
        ending.evidence_tries += 1
        cloud.save()
        _save_evidence(job, cloud)
        ending.evidence_saved = True
    if not ending.outputs_saved and (saving := _save_outputs(job, ending, cloud)):
        return saving
    _output.copy_last_words(job, cloud)
    for hold in (keep_for_debugging, keep_warm, pass_on):
        if holding := hold(job, ending, cloud):
            return holding

    release(job, _doomed(job, ending), cloud)
    # Reading a pool or a cluster back may have added by-products.
    release(job, [e for e in _doomed(job, ending) if e.state != "deleting"], cloud)
    left = _doomed(job, ending)
    if not job.live(Tier.MACHINES):
        if job.placement.market and not ending.keeps_claim:
            _give_up_claim(job, job.placement.market, cloud)
        leave_line(job, cloud)
    if not left:
        # If the bucket is down, `report` tries again.
        with suppress(CloudError):
            assess(job, cloud)
        return Advance()

    shown = [entry for entry in left if entry.state == "deleting"] or left
    shown.sort(key=lambda entry: (not entry.problem, entry.tier is not Tier.BY_PRODUCT))
    reason = f"the deletion of {listed([in_words(entry) for entry in shown])}"
    _alert_if_stuck(job, ending, left, reason, cloud)
    return Wait(reason, step=" ".join(sorted({entry.tier for entry in left})))


def _doomed(job: Job, ending: Ending) -> list[Entry]:
    """Everything but what the next attempt takes over."""
    live = job.live()
    kept = {
        e.key: e for e in live if e.tier in ending.keep and not e.broken and e.state != "deleting"
    }
    own = {entry.key for entry in live if entry.tier is not Tier.BY_PRODUCT}
    while stranded := [key for key, e in kept.items() if (own - kept.keys()).intersection(e.needs)]:
        kept = {key: entry for key, entry in kept.items() if key not in stranded}
    needed = {need for entry in kept.values() for need in entry.needs}
    return [entry for entry in live if entry.key not in kept and entry.key not in needed]


def _save_evidence(job: Job, cloud: Cloud) -> None:
    if not job.scope or not (job.runs or any(e.state == "ready" for e in job.live(Tier.MACHINES))):
        return
    end = cloud.now() + _runs.EVIDENCE_TIME
    try:
        for name, text in cloud.driver.evidence(job.id):
            cloud.evidence.write(f"attempt-{job.attempt}/{name}", text)
        for key, run in job.runs.items():
            if not run.passed:
                _runs.save_logs(job, key, cloud.driver.members(run), end, cloud)
    except CloudError as error:
        log.warning(f"some evidence was not saved: {error}", job)
        job.note(f"some evidence of attempt {job.attempt} was not saved: {error}")


def _save_outputs(job: Job, ending: Ending, cloud: Cloud) -> Wait | None:
    """They may be on a disk that is about to go, but cannot keep the machines for ever."""
    run, problem = job.runs.get(WORKLOAD), "there was too much"
    if run and not ending.retry and json.loads(job.request).get("workload", {}).get("outputs"):
        try:
            if cloud.driver.collect(
                run, lambda name, data: cloud.evidence.write(f"outputs/{name}", data)
            ):
                ending.outputs_saved = True
                return None
        except (CloudError, OutOfTime) as error:
            problem = str(error) or problem
        if cloud.now() < job.phase_since + OUTPUTS_TIME:
            return Wait(f"the outputs to be copied to {job.evidence}outputs/", "outputs")
        job.note(
            f"not all outputs were saved in {format_duration(OUTPUTS_TIME.seconds)}: {problem}"
        )
    ending.outputs_saved = True
    return None


def _give_up_claim(job: Job, key: str, cloud: Cloud) -> None:
    stored = cloud.market(key)
    freed = stored.market.leave(job.id)
    cloud.save(stored)
    job.placement.market = None
    cloud.wake(stored.market.queue_for(freed))


def _alert_if_stuck(job: Job, ending: Ending, left: list[Entry], reason: str, cloud: Cloud) -> None:
    now = cloud.now()
    failing = any(
        e.problem and e.deleting_since and now > e.deleting_since + ALERT_EVERY for e in left
    )
    quiet = ending.alerted_at is None or now >= ending.alerted_at + ALERT_EVERY
    kept_for = timedelta(seconds=job.keep_seconds or 0) * ending.holding
    began = job.warm.until if job.warm else job.phase_since + kept_for
    if (failing or now > began + STUCK_AFTER) and quiet:
        ending.alerted_at = now
        log.error(f"teardown is stuck on {reason}", job, event="teardown-stuck")


stage = Stage(Phase.RELEASING, teardown)
