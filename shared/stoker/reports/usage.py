"""Where a job's time went, and what that cost."""

from dataclasses import dataclass
from datetime import datetime

from stoker.model.job import Job, Phase, Step
from stoker.model.usage import Split


@dataclass(frozen=True)
class Span:
    step: Step
    seconds: float


def spans(job: Job, now: datetime) -> list[Span]:
    ends = [step.at for step in job.history[1:]] + [now]
    return [
        Span(step, max(0, (end - step.at).total_seconds()))
        for step, end in zip(job.history, ends, strict=True)
        if step.phase is not Phase.CLOSED
    ]


def accelerator_time(job: Job, now: datetime) -> Split:
    """In accelerator-hours, up to the job's last look."""
    usage = job.usage
    unsplit = usage.accelerator_hours - usage.split.total
    if unsplit < 1e-6:
        return usage.split
    # A record from before the split was kept knows only how long its workload ran.
    running = (now - job.running_since).total_seconds() if job.running_since else 0
    ran = (job.run_seconds_used + max(0, running)) * usage.accelerators / 3600
    workload = min(max(0, ran - usage.split.workload), unsplit)
    return usage.split + Split(workload=workload, cloud=unsplit - workload)


def cost(job: Job) -> float | None:
    return job.usage.cost if job.usage.cost or job.usage.hourly_rate else None
