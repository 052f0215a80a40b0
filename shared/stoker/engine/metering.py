"""Counts the time for which a job holds machines, and says what each stretch of it was for."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from stoker.engine.results import Advance, Result, Wait
from stoker.model.job import Job, Phase, Tier
from stoker.model.usage import Spell, Usage

KEEPING = "keep"
"""The step of a wait in which machines are held idle on request."""
_MOST_SPELLS = 40


def meter(job: Job, now: datetime, result: Result, ended_at: datetime | None = None) -> None:
    """Its own machines count from when they are asked for until they are gone.

    `ended_at` is when, by the cloud's own account, the last thing that it waited for was over.
    """
    usage = job.usage
    if usage.since:
        hours = _hours(now - usage.since)
        usage.accelerator_hours += usage.accelerators * hours
        usage.cost += usage.hourly_rate * hours
        for part, length in _parts(job, usage.since, now, result, ended_at):
            usage.split.add(part, usage.accelerators * _hours(length))
        _extend_spells(usage, usage.since, now)
    held = job.live(Tier.MACHINES) and (usage.since or not usage.queued)
    usage.since = now if held or job.running_since else None


def metered_until(job: Job, now: datetime) -> Job:
    """A copy for readers. A record counts only to its last look, and a hold has none for hours."""
    if not (job.open and job.usage.since and job.usage.since < now):
        return job
    job = job.model_copy(update={"usage": job.usage.model_copy(deep=True)})
    meter(job, now, Wait("", job.waiting.step if job.waiting else ""))
    return job


def _parts(
    job: Job, since: datetime, now: datetime, result: Result, ended_at: datetime | None
) -> Iterator[tuple[str, timedelta]]:
    """Divides the time since the last look."""
    over = min(max(_over_at(job, since, now, result, ended_at), since), now)
    yield "lag", now - over
    step = job.waiting.step if job.waiting else ""
    if step == KEEPING:
        yield "kept", over - since
    elif job.phase is Phase.VALIDATING or step == "verdict":
        yield "checks", over - since
    elif job.phase is Phase.RUNNING:
        # A run that no look found running, and that has succeeded, was over between two looks.
        unseen = since if isinstance(result, Advance) else over
        began = min(max(job.running_since or unseen, since), over)
        yield from (("cloud", began - since), ("workload", over - began))
    else:
        yield "cloud", over - since


def _over_at(
    job: Job, since: datetime, now: datetime, result: Result, ended_at: datetime | None
) -> datetime:
    """From when the job could have moved on. `now`, if it still cannot."""
    waiting, running = job.waiting, job.phase is Phase.RUNNING
    if isinstance(result, Wait) and (running or (waiting and waiting.step == result.step)):
        return now
    if waiting is None and not running:
        return since
    asked = [at for at in (job.cancelled_at, waiting and waiting.until) if at and since < at <= now]
    if known := [ended_at] if ended_at else asked:
        return min(known)
    # Nothing says when it ended, and any moment since the last look is as likely as another.
    return now if waiting and waiting.step == KEEPING else since + (now - since) / 2


def _extend_spells(usage: Usage, since: datetime, now: datetime) -> None:
    claimed = sum(usage.reserved.values())
    shares = {name: held / claimed for name, held in usage.reserved.items()} if claimed else {"": 1}
    for name, share in shares.items():
        hours = usage.accelerators * share * _hours(now - since)
        last = next((each for each in reversed(usage.spells) if each.reservation == name), None)
        # The record has a size limit, so in the end a spell takes in the gap before the next.
        if last and (last.until == since or len(usage.spells) >= _MOST_SPELLS):
            last.until, last.accelerator_hours = now, last.accelerator_hours + hours
        elif hours:
            usage.spells.append(
                Spell(reservation=name, since=since, until=now, accelerator_hours=hours)
            )


def _hours(length: timedelta) -> float:
    return length.total_seconds() / 3600
