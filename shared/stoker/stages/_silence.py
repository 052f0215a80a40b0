"""`limits.silence`: ends a workload that has stopped printing."""

from datetime import timedelta

from stoker.engine.cloud import Cloud
from stoker.engine.results import Fail
from stoker.model.durations import format_duration
from stoker.model.identity import short_hash
from stoker.model.job import Cause, Job, Run

MOST_MEMBERS, _LINES = 32, 50


def silence(job: Job, run: Run, lead_log: str | None, cloud: Cloud) -> Fail | None:
    """The lead's log is read anyway. The others' are read once it has been quiet for a while."""
    if not job.silence_seconds:
        return None
    now, limit = cloud.now(), timedelta(seconds=job.silence_seconds)
    if _has_changed(run, "lead", lead_log or "") or run.heard_at is None:
        run.heard_at = now
        run.heard.pop("others", None)
    if now < run.heard_at + limit / 2:
        return None
    others = _others(run, cloud)
    logs = [cloud.driver.logs(run, member, _LINES) or "" for member in others[:MOST_MEMBERS]]
    first_look = bool(others) and "others" not in run.heard
    if _has_changed(run, "others", "\0".join(logs)):
        run.heard_at = now
    if first_look or now < run.heard_at + limit:
        return None
    length = format_duration(job.silence_seconds)
    reason = f"the workload printed nothing for limits.silence ({length})"
    return Fail(reason, Cause.LIMIT)


def _others(run: Run, cloud: Cloud) -> list[str]:
    """Listing a large run takes many calls, and the record names enough of its members."""
    known = [id for id, stream in run.output.streams.items() if not stream.gone]
    members = known if len(known) > MOST_MEMBERS else [m.id for m in cloud.driver.members(run)]
    return [member for member in members if member != run.lead]


def _has_changed(run: Run, whose: str, text: str) -> bool:
    digest = short_hash(text, 12)
    before, run.heard[whose] = run.heard.get(whose, digest), digest
    return digest != before
