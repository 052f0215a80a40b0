"""Pages of jobs, at a cost that does not depend on how many are stored."""

import heapq
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from stoker.client import status
from stoker.client.jobs import Holds, anywhere
from stoker.cloud.errors import Refused
from stoker.engine.documents import Condition
from stoker.engine.store import Store
from stoker.model.fields import RequestError, suggestion
from stoker.model.job import Job, Outcome, Phase, read_record

MOST_PASSED_OVER = 1000
"""A page ends once this many jobs have failed the conditions that no index serves."""

_OUTCOMES = tuple(outcome.value for outcome in Outcome)
_ON_THE_WAY = (Phase.RESERVING, Phase.PROVISIONING, Phase.VALIDATING, Phase.SUBMITTING)
_PENDING = (*map(str, _ON_THE_WAY), status.QUEUED, status.STARTING, status.RETRYING)
OPEN = (*_PENDING, Phase.RUNNING.value, Phase.RELEASING.value, status.WARM, status.STALLED)
_GROUPS = {
    "open": OPEN,
    "closed": _OUTCOMES,
    "pending": _PENDING,
    "suspended": (status.QUEUED,),
    # gcluster has no other word for a job that ran out of time.
    "Failed": (Outcome.FAILED.value, Outcome.TIMED_OUT.value),
}


def states_named(word: str) -> Sequence[str]:
    plain = word.strip().lower().replace("-", "_")
    if states := _GROUPS.get(word) or _GROUPS.get(plain):
        return states
    if plain in (*OPEN, *_OUTCOMES):
        return (plain,)
    known = [*OPEN, *_OUTCOMES, *filter(str.islower, _GROUPS)]
    raise RequestError(
        f"--status: {word[:40]!r} is not a state; {suggestion(plain, known, 'states')}"
    )


@dataclass(frozen=True)
class Wanted:
    """A job must meet every condition, and be in one of the states if any is given."""

    states: frozenset[str] = frozenset()
    name: str | None = None
    name_contains: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    since: datetime | None = None
    before: datetime | None = None
    place: Holds = anywhere

    def holds(self, job: Job, now: datetime) -> bool:
        """Times are left to the query."""
        labels = json.loads(job.request).get("labels", {}) if self.labels else {}
        return (
            (not self.states or bool(self.states & {status.state(job), status.state(job, now)}))
            and self.name in (None, job.name)
            and self.name_contains.casefold() in job.name.casefold()
            and self.labels.items() <= labels.items()
            and self.place(job)
        )


@dataclass(frozen=True)
class Page:
    jobs: list[Job]
    last_seen: Job | None = None
    """The next page begins after this one. None on the last page."""


def page(store: Store, wanted: Wanted, now: datetime, size: int, after: Job | None = None) -> Page:
    try:
        return _page(_candidates(store, wanted, size + 1, after), wanted, now, size)
    except Refused:
        # After an upgrade, Firestore takes minutes to build the index of open jobs by age.
        if not wanted.states or not wanted.states.issubset(OPEN):
            raise
        return _page(_open_jobs(store, wanted, after), wanted, now, size)


def _page(candidates: Iterable[Job], wanted: Wanted, now: datetime, size: int) -> Page:
    jobs: list[Job] = []
    passed_over, previous = 0, None
    for job in candidates:
        # One that closed between two queries is in both.
        if previous and job.id == previous.id:
            continue
        holds = wanted.holds(job, now)
        if (holds and len(jobs) == size) or passed_over == MOST_PASSED_OVER:
            return Page(jobs, previous)
        jobs += [job] * holds
        passed_over, previous = passed_over + (not holds), job
    return Page(jobs)


def _candidates(store: Store, wanted: Wanted, batch: int, after: Job | None) -> Iterator[Job]:
    """Newest first, from the indexes that leave the fewest to pass over."""
    named: list[Condition] = [("name", "==", wanted.name)] if wanted.name else []
    label = None if named else min(wanted.labels.items(), default=None)
    queries: list[list[Condition]] = []
    if wanted.states.intersection(OPEN):
        queries.append([("open", "==", True)])
    if wanted.states.issuperset(_OUTCOMES):
        queries.append([("open", "==", False)])
    else:
        queries += [[("outcome", "==", each)] for each in _OUTCOMES if each in wanted.states]
    if label or not queries:
        queries = [[]]
    found = [
        store.newest_first(
            named + where, label, since=wanted.since, before=wanted.before, after=after, batch=batch
        )
        for where in queries
    ]
    return heapq.merge(*found, key=_age, reverse=True)


def _open_jobs(store: Store, wanted: Wanted, after: Job | None) -> Iterator[Job]:
    jobs = (read_record(record.fields) for record in store.open_records())
    for job in sorted(jobs, key=_age, reverse=True):
        early = wanted.since and job.created_at < wanted.since
        late = wanted.before and job.created_at >= wanted.before
        if not (early or late or (after and _age(job) >= _age(after))):
            yield job


def _age(job: Job) -> tuple[datetime, str]:
    return job.created_at, job.id
