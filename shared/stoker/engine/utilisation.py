"""Gathers the records and the reservations for the report of reserved against used hours."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from stoker.cloud.errors import CloudError, NotFound
from stoker.cloud.reservations import machines_in
from stoker.engine.documents import Query
from stoker.engine.metering import metered_until
from stoker.engine.runtime import Runtime
from stoker.engine.store import JOBS
from stoker.model.addresses import last_part
from stoker.model.job import Job, read_record
from stoker.model.market import Market, Reserved
from stoker.reports.utilisation import Utilisation, utilisation

MOST_JOBS = 10_000


def utilisation_since(runtime: Runtime, since: datetime, by: Sequence[str]) -> Utilisation:
    store, notes = runtime.store, []
    # The open ones first, so that a job which closes in between is in one answer at least.
    still_open = store.open_records()
    closed = store.documents.query(
        Query(JOBS, [("closed_at", ">=", since)], "closed_at", True, MOST_JOBS)
    )
    if len(closed) == MOST_JOBS:
        since = closed[-1].fields["closed_at"]
        notes.append(f"The period is cut short to that of the last {MOST_JOBS:,} jobs.")
    records, now = {found.path: found for found in still_open + closed}, runtime.clock.now()
    jobs = [metered_until(read_record(found.fields), now) for found in records.values()]
    markets = (
        Market.model_validate(each.fields) for each in store.documents.query(Query("markets"))
    )
    known = {name: each for market in markets for name, each in market.reservations.items()}
    with closing(runtime.session()) as session:
        for name, reserved in known.items():
            try:
                machines = machines_in(session, name, reserved.per_machine)
                reserved.accelerators = machines * reserved.per_machine
            except NotFound:
                _end(name, reserved, jobs, since, now)
            except CloudError as error:
                notes.append(f"{last_part(name)} has the size that a job last saw: {error}")
    found = utilisation(jobs, known, since, now, by)
    return found.model_copy(update={"notes": notes})


def _end(name: str, gone: Reserved, jobs: Sequence[Job], since: datetime, now: datetime) -> None:
    """Nothing says when it was deleted, unless that was on its date. Its last use stands in."""
    if gone.until is None or gone.until > now:
        ends = (each.until for job in jobs for each in job.usage.spells if each.reservation == name)
        gone.until = max(ends, default=since)
