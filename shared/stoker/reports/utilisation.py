"""Reserved against used accelerator-hours, by the requests' labels."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from pydantic import BaseModel, computed_field

from stoker.model.addresses import last_part
from stoker.model.job import Job, Phase
from stoker.model.market import Reserved
from stoker.model.usage import Spell
from stoker.reports.usage import accelerator_time, spans
from stoker.reports.words import hours

OTHER = ""
"""In place of a reservation: Spot, on-demand and flex-start machines, and shared nodes."""


class Share(BaseModel):
    labels: dict[str, str]
    jobs: int = 0
    used: float = 0
    workload: float = 0
    """The part of `used` in which a workload ran."""
    backfill: float = 0
    """The part of `used` that preemptible jobs had."""

    @property
    def title(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.labels.items()) or "no labels"


class Use(BaseModel):
    reservation: str
    reserved: float | None
    shares: list[Share]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def used(self) -> float:
        return sum(share.used for share in self.shares)

    @property
    def title(self) -> str:
        if not self.reservation:
            return "Other machines"
        return f"{last_part(self.reservation)} in {self.reservation.split('/')[3]}"

    @property
    def summary(self) -> str:
        if not self.reserved:
            return f"{hours(self.used)} used"
        share = f"{self.used / self.reserved:.0%}"
        return f"{hours(self.used)} used of {hours(self.reserved)} reserved ({share})"


class Utilisation(BaseModel):
    since: datetime
    until: datetime
    reservations: list[Use]
    notes: list[str] = []


def utilisation(
    jobs: Sequence[Job],
    reserved: Mapping[str, Reserved],
    since: datetime,
    until: datetime,
    by: Sequence[str] = (),
) -> Utilisation:
    shares: dict[str, dict[str, Share]] = {name: {} for name in reserved}
    for job in jobs:
        given = json.loads(job.request).get("labels", {})
        labels = {key: given[key] for key in by or sorted(given) if key in given}
        by_reservation = _hours_by_reservation(job, since, until)
        working = min(_workload_hours(job, since, until) / (sum(by_reservation.values()) or 1), 1)
        for name, used in by_reservation.items():
            share = shares.setdefault(name, {}).setdefault(json.dumps(labels), Share(labels=labels))
            share.jobs += not job.warm
            share.used += used
            share.workload += used * working
            share.backfill += used * job.preemptible
    uses = [
        Use(
            reservation=name,
            reserved=_reserved_hours(name, reserved.get(name), jobs, since, until),
            shares=sorted(shares[name].values(), key=lambda share: -share.used),
        )
        for name in sorted(shares, key=lambda name: (name == OTHER, name))
    ]
    return Utilisation(
        since=since, until=until, reservations=[use for use in uses if use.reserved or use.shares]
    )


def lines(found: Utilisation) -> Iterator[str]:
    if found.reservations:
        yield f"Accelerator-hours since {found.since:%Y-%m-%d %H:%M %Z}"
    for use in found.reservations:
        yield f"{use.title}: {use.summary}"
        width = max((len(share.title) for share in use.shares), default=0)
        for share in use.shares:
            parts = f"workload {hours(share.workload)}, backfill {hours(share.backfill)}"
            yield f"  {share.title:{width}}  {hours(share.used):>8}  ({parts})"
    yield from found.notes


def _hours_by_reservation(job: Job, since: datetime, until: datetime) -> dict[str, float]:
    found: dict[str, float] = {}
    for spell in _spells(job):
        length = (spell.until - spell.since).total_seconds()
        if within := _overlap(spell.since, spell.until, since, until):
            used = spell.accelerator_hours * within / length
            found[spell.reservation] = found.get(spell.reservation, 0) + used
    return found


def _workload_hours(job: Job, since: datetime, until: datetime) -> float:
    """Spread over the times at which the job was running."""
    runs = [span for span in spans(job, until) if span.step.phase is Phase.RUNNING]
    within = sum(
        _overlap(run.step.at, run.step.at + timedelta(seconds=run.seconds), since, until)
        for run in runs
    )
    whole = sum(run.seconds for run in runs)
    return accelerator_time(job, until).workload * within / (whole or 1)


def _spells(job: Job) -> list[Spell]:
    """A record from before spells were kept has only a total, which is spread over its life."""
    usage = job.usage
    unplaced = usage.accelerator_hours - sum(each.accelerator_hours for each in usage.spells)
    if unplaced < 1e-6:
        return usage.spells
    capacity = job.parsed_request().capacity[job.placement.option :]
    name = OTHER
    if capacity and (path := capacity[0].path):
        owner = path.owner or job.project
        name = f"projects/{owner}/zones/{capacity[0].location}/reservations/{path.name}"
    until = usage.spells[0].since if usage.spells else usage.since or job.phase_since
    earlier = Spell(reservation=name, since=job.created_at, until=until, accelerator_hours=unplaced)
    return [earlier, *usage.spells]


def _reserved_hours(
    name: str, reserved: Reserved | None, jobs: Sequence[Job], since: datetime, until: datetime
) -> float | None:
    """Of an earlier reservation with the same name, only the jobs' use of it is known."""
    if reserved is None:
        return None
    made = reserved.since or since
    seconds = _overlap(made, reserved.until or until, since, until)
    spells = (each for job in jobs for each in job.usage.spells if each.reservation == name)
    if earlier := [each for each in spells if each.since < made]:
        first, last = min(each.since for each in earlier), max(each.until for each in earlier)
        seconds += _overlap(first, min(last, made), since, until)
    return reserved.accelerators * seconds / 3600


def _overlap(begin: datetime, end: datetime, since: datetime, until: datetime) -> float:
    return max(0, (min(end, until) - max(begin, since)).total_seconds())
