"""Copies the workload's output to the bucket as it is printed.

A look reads the first member, those that someone follows, and a few others in turn, so that its
cost does not grow with the job.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from stoker.cloud.errors import CloudError
from stoker.drivers.driver import Member, RunState, Status
from stoker.engine import log
from stoker.engine.cloud import Cloud
from stoker.model.job import WORKLOAD, Job, Run
from stoker.model.output import EVERYONE, MOST_MEMBERS, Copies, Part, Stream

FOLLOWED_POLL = timedelta(seconds=3)
_IN_TURN, _TURN_PAUSE = 4, timedelta(seconds=20)
_AT_ONCE = 8
"""Each may bring 16 MiB."""
_LOOK_TIME = timedelta(seconds=5)
_MOST_ADOPTED = 20

_Item = TypeVar("_Item")


def copy(job: Job, status: Status, cloud: Cloud) -> None:
    """A log or a bucket that fails does not disturb the run; the next look catches up."""
    run, now = job.runs[WORKLOAD], cloud.now()
    copies, followed = run.output, _followed(job, now)
    # The pods of a run that has failed are about to be deleted.
    ending = status.state is RunState.FAILED or bool(
        status.failure and not status.failure.restarted
    )
    try:
        members = status.members
        if not members and run.lead and _needs_members(copies, followed):
            members = cloud.driver.members(run)
        _enlist(run, members, followed)
        live = [id for id, stream in copies.streams.items() if not stream.gone]
        first = [id for id in live if id == run.lead or _named(copies.streams[id], followed)]
        rest = [id for id in live if id not in first]
        if not (ending or EVERYONE in followed):
            rest = [] if status.state is RunState.SUCCEEDED else _in_turn(copies, rest, now)
        for ids in _batches([*first, *rest]):
            _copy(job, ids, cloud)
            if cloud.now() > now + _LOOK_TIME:
                break
    except CloudError as error:
        log.warning(f"the workload's output was not copied: {error}", job)
    copies.looked_at = now


def copy_the_rest(job: Job, members: Sequence[Member], cloud: Cloud) -> dict[str, bytes]:
    """Of a few members. Returns the logs that this has read from their start, by member id."""
    run = job.runs[WORKLOAD]
    _enlist(run, members, set())
    ids = [member.id for member in members if member.id in run.output.streams]
    try:
        return _copy(job, ids, cloud)
    except CloudError as error:
        job.note(f"the end of some output of attempt {job.attempt} was not copied: {error}")
        return {}


def copy_last_words(job: Job, cloud: Cloud) -> None:
    """What pods print in their grace period. Elsewhere, stopping a run removes its log."""
    run, followed = job.runs.get(WORKLOAD), _followed(job, cloud.now())
    entry = job.entry(run.name) if run and job.scope and job.scope.driver == "kubernetes" else None
    if not (run and entry and entry.state == "deleting") or job.exit_code == 0:
        return
    ids = [
        id
        for id, stream in run.output.streams.items()
        if not stream.gone and (id == run.lead or EVERYONE in followed or _named(stream, followed))
    ]
    with suppress(CloudError):
        _copy(job, ids[:_AT_ONCE], cloud)


def next_look(job: Job, now: datetime) -> datetime | None:
    return now + FOLLOWED_POLL if any(each.until > now for each in job.followers) else None


def last_batches(run: Run, members: Sequence[Member]) -> list[Sequence[Member]]:
    """The members whose logs are saved at the end: the first ones, and any that matters more."""
    culprit = run.first_failure and run.first_failure.member
    more = [m for m in members[MOST_MEMBERS:] if m.id in run.output.streams or m.name == culprit]
    return _batches([*members[:1], *more, *members[1:MOST_MEMBERS]])


def _batches(items: Sequence[_Item]) -> list[Sequence[_Item]]:
    return [items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE)]


def _followed(job: Job, now: datetime) -> set[str]:
    return {name for each in job.followers if each.until > now for name in each.members}


def _named(member: Member | Stream, names: set[str]) -> bool:
    name = member.name if isinstance(member, Member) else member.member
    return name in names or member.node in names


def _needs_members(copies: Copies, followed: set[str]) -> bool:
    """Listing the pods takes calls that grow with the job, so it is done only for a reason."""
    known = {name for each in copies.streams.values() for name in (each.member, each.node)}
    return copies.stale or not known or not followed <= known | {EVERYONE}


def _enlist(run: Run, members: Sequence[Member], followed: set[str]) -> None:
    copies, culprit = run.output, run.first_failure and run.first_failure.member
    room = MOST_MEMBERS - sum(not stream.gone for stream in copies.streams.values())
    for rank, member in enumerate(members):
        matters = member.id == run.lead or member.name == culprit or _named(member, followed)
        wanted = matters or (rank < MOST_MEMBERS and room > 0)
        if wanted and member.node and member.id not in copies.streams:
            copies.streams[member.id] = Stream(member=member.name, node=member.node)
            room -= 1
        if member.ended and member.id in copies.streams:
            copies.streams[member.id].ended = True
    copies.stale &= not members
    # The record has a size limit, and their parts stay in the bucket.
    for id in [id for id, stream in copies.streams.items() if stream.gone][:-MOST_MEMBERS]:
        del copies.streams[id]


def _in_turn(copies: Copies, ids: Sequence[str], now: datetime) -> list[str]:
    copies.turn_at = copies.turn_at or now
    if not ids or now < copies.turn_at + _TURN_PAUSE:
        return []
    chosen = [ids[(copies.turn + step) % len(ids)] for step in range(min(_IN_TURN, len(ids)))]
    copies.turn, copies.turn_at = copies.turn + len(chosen), now
    return chosen


def _copy(job: Job, ids: Sequence[str], cloud: Cloud) -> dict[str, bytes]:
    run, whole = job.runs[WORKLOAD], dict[str, bytes]()
    streams = run.output.streams
    for _ in range(_MOST_ADOPTED):
        if not ids:
            break
        found = cloud.driver.output(run, {id: streams[id].cursor for id in ids})
        gone = [id for id, part in found.items() if part is None and not streams[id].gone]
        parts = {id: part for id, part in found.items() if part and part.data}
        whole |= {id: part.data for id, part in parts.items() if not streams[id].parts}
        # A deleted pod takes its last lines with it, and its reader should know.
        cut_short = [id for id in gone if streams[id].parts and not streams[id].complete]
        parts |= {id: Part(b"", streams[id].cursor, gap=True) for id in cut_short}
        ids = _write(job, parts, cloud)
        for id in found.keys() - {*gone, *ids}:
            streams[id].complete = streams[id].ended
        for id in set(gone) - set(ids):
            streams[id].gone = run.output.stale = True
    return whole


def _write(job: Job, parts: Mapping[str, Part], cloud: Cloud) -> list[str]:
    """Returns the members that are still behind.

    A part that is there already is from a look that died before it wrote the record. Someone may
    have read it, so it stands, and the stream goes on from its end.
    """
    streams = job.runs[WORKLOAD].output.streams
    names = {id: streams[id].source(id).part(job.attempt, streams[id].parts + 1) for id in parts}
    there = cloud.evidence.write_new({names[id]: part.stored() for id, part in parts.items()})
    for id, part in parts.items():
        kept = Part.read(there[names[id]]) if names[id] in there else part
        streams[id].parts, streams[id].cursor = streams[id].parts + 1, kept.cursor
    return [id for id in parts if names[id] in there]
