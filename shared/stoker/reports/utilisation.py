"""Reserved against used accelerator-hours, by the requests' labels."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel, computed_field

from stoker.model.addresses import last_part
from stoker.model.job import Job
from stoker.model.market import Reserved
from stoker.model.usage import Spell
from stoker.reports.usage import accelerator_time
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
        split = accelerator_time(job, until)
        for name, used in _hours_by_reservation(job, since, until).items():
            share = shares.setdefault(name, {}).setdefault(json.dumps(labels), Share(labels=labels))
            share.jobs += not job.warm
            share.used += used
            share.workload += used * split.workload / (split.total or 1)
            share.backfill += used * job.preemptible
    uses = [
        Use(
            reservation=name,
            reserved=_reserved_hours(reserved[name], since, until) if name in reserved else None,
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
        within = (min(spell.until, until) - max(spell.since, since)).total_seconds()
        if within > 0:
            used = spell.accelerator_hours * within / length
            found[spell.reservation] = found.get(spell.reservation, 0) + used
    return found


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


def _reserved_hours(reserved: Reserved, since: datetime, until: datetime) -> float:
    length = min(reserved.until or until, until) - max(reserved.since or since, since)
    return reserved.accelerators * max(0, length.total_seconds()) / 3600
