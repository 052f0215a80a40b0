"""A job as JSON and as text."""

import json
from collections.abc import Sequence
from datetime import datetime

from stoker.cli.output import table
from stoker.client.status import headline as headline
from stoker.client.status import state, why
from stoker.engine.metering import metered_until
from stoker.model.addresses import Json
from stoker.model.clock import moment
from stoker.model.durations import format_duration
from stoker.model.job import Entry, Job, Outcome, Phase
from stoker.reports.usage import accelerator_time
from stoker.reports.words import SIMULATED as SIMULATED
from stoker.reports.words import verdict_lines

_LIMITS = {
    *("wait_seconds", "run_seconds", "silence_seconds", "keep_seconds"),
    *("accelerator_hours", "cost"),
}
_USES = {
    "workload": "the workload ran",
    "cloud": "machines were created or deleted, or the workload started or stopped",
    "checks": "the nodes were checked",
    "kept": "machines were kept on request",
    "lag": "the cloud had finished, and Stoker had yet to act",
}
_WARNING = "pre-flight: "


def as_json(job: Job, now: datetime | None = None) -> Json:
    job = metered_until(job, now) if now else job
    waiting = job.waiting
    return {
        "id": job.id,
        "name": job.name,
        "state": state(job, now),
        "summary": headline(job, now),
        "labels": json.loads(job.request).get("labels", {}),
        "phase": job.phase,
        "outcome": job.outcome,
        "reason": job.reason,
        "exit_code": job.exit_code,
        "attempts": job.attempt,
        "simulated": job.simulated,
        "created_at": job.created_at,
        "closed_at": job.closed_at,
        "cancelled_at": job.cancelled_at,
        "waiting": waiting
        and {"for": waiting.reason, "since": waiting.since, "until": waiting.until},
        "limits": job.model_dump(include=_LIMITS, exclude_none=True),
        "usage": {
            "accelerator_hours": job.usage.accelerator_hours,
            "cost": job.usage.cost,
            "split": accelerator_time(job, now or job.phase_since).model_dump(),
        },
        "history": [step.model_dump(exclude_none=True) for step in job.history],
        "checks": [check.model_dump() for check in job.checks],
        "figures": job.figures and job.figures.model_dump(),
        "resources": [{"kind": e.kind, "name": e.name, "state": e.state} for e in job.ledger],
        "evidence": job.evidence,
        "notes": job.notes,
        "warnings": [note for note in job.notes if note.startswith(_WARNING)],
        "log_tail": job.log_tail,
    }


def listed(jobs: Sequence[Job], now: datetime) -> str:
    return table([("ID", "NAME", "STATE", "CREATED", "DETAIL"), *(_row(job, now) for job in jobs)])


def _row(job: Job, now: datetime) -> tuple[str, ...]:
    detail = why(job, now)
    return (
        job.id,
        job.name[:40],
        state(job, now) + " (simulated)" * job.simulated,
        moment(job.created_at),
        detail[:77] + "..." * (len(detail) > 77),
    )


def limits(job: Job) -> str:
    durations = {
        "wait": job.wait_seconds,
        "run": job.run_seconds,
        "silence": job.silence_seconds,
        "keep_on_failure": job.keep_seconds,
    }
    amounts = [
        ("accelerator_hours", job.accelerator_hours, job.usage.accelerator_hours),
        ("cost", job.cost, job.usage.cost),
    ]
    return ", ".join(
        [f"{name} {format_duration(seconds)}" for name, seconds in durations.items() if seconds]
        + [f"{name} {most:g} ({used:.2f} used)" for name, most, used in amounts if most]
    )


def timeline(job: Job, now: datetime) -> list[tuple[str, str, str, str]]:
    """Start, phase, length and note of each step."""
    ends = [step.at for step in job.history[1:]] + [now]
    return [
        (
            moment(step.at),
            step.phase + f" (attempt {step.attempt})" * (job.attempt > 1),
            "" if step.phase is Phase.CLOSED else format_duration((end - step.at).total_seconds()),
            step.note or "",
        )
        for step, end in zip(job.history, ends, strict=True)
    ]


def figures(job: Job) -> str:
    if not job.figures:
        return ""
    rows = [(name, f"{value:.12g}") for name, value in job.figures.metrics.items()]
    label = f" ({SIMULATED})" * job.figures.simulated
    heading = f"Figures from {job.figures.kind}{label}"
    return "\n".join([heading, table(rows, "  "), *verdict_lines(job.figures.verdict)])


def accelerator_hours(job: Job, now: datetime) -> str:
    split = accelerator_time(job, now)
    if not split.total:
        return ""
    rows = [
        (part, f"{hours:9.3f}", f"{hours / split.total:6.1%}", meaning)
        for part, meaning in _USES.items()
        if (hours := getattr(split, part)) or part != "kept"
    ]
    cost = f", at a cost of {job.usage.cost:.2f}" * bool(job.usage.cost)
    return _section(f"Accelerator-hours: {split.total:.3f}{cost}", table(rows, "  "))


def _resource(entry: Entry) -> tuple[str, str]:
    if entry.passed_to:
        return "passed on", f"{entry.name}, to job {entry.passed_to}"
    return entry.state, entry.name


def details(job: Job, now: datetime) -> str:
    job = metered_until(job, now)
    facts = [("Job", f"{job.name} ({job.id})" + f", {SIMULATED}" * job.simulated)]
    if labels := json.loads(job.request).get("labels"):
        facts.append(("Labels", ", ".join(f"{name}={value}" for name, value in labels.items())))
    if job.outcome is not Outcome.REJECTED and not job.warm:
        facts += [
            ("Attempts", str(job.attempt)),
            ("Limits", limits(job)),
            *(("Image", image) for image in job.images),
            ("Evidence", str(job.evidence)),
        ]
    if job.exit_code is not None:
        facts.append(("Exit code", str(job.exit_code)))
    facts += [("Warning" if note.startswith(_WARNING) else "Note", note) for note in job.notes]
    checks = [(f"attempt {c.attempt}", c.name, c.status, c.detail) for c in job.checks]
    sections = [
        headline(job, now),
        table(facts),
        _section("History", table(timeline(job, now), "  ")),
        _section("Checks", table([row[job.attempt == 1 :] for row in checks], "  ")),
        _section("Resources", table(map(_resource, job.ledger), "  ")),
        accelerator_hours(job, now),
        figures(job),
        log_tail(job),
    ]
    return "\n\n".join(filter(None, sections))


def log_tail(job: Job, lines: int = 10) -> str:
    return _section(
        "Log tail", "\n".join(f"  {line}" for line in job.log_tail.splitlines()[-lines:])
    )


def _section(title: str, body: str) -> str:
    return f"{title}\n{body}" if body else ""
