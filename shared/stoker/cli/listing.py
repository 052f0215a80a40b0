"""`stoker list`."""

import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

from cyclopts import Parameter, validators

from stoker.cli import output, views
from stoker.cli.connection import DeploymentProject, Where, connect
from stoker.cli.output import AsJson, say
from stoker.client import listing
from stoker.engine.runtime import Runtime
from stoker.model.clock import moment
from stoker.model.durations import parse_duration
from stoker.model.fields import RequestError
from stoker.model.identity import JOB_ID
from stoker.model.job import Job
from stoker.model.request import one_line


def list_jobs(
    *,
    open: Annotated[bool, Parameter(help="Only the jobs that have not closed.")] = False,
    status: Annotated[
        list[str] | None,
        Parameter(alias="--state", help="Such as pending, running or failed. Repeatable."),
    ] = None,
    name: Annotated[str | None, Parameter(help="Only the jobs of exactly this name.")] = None,
    name_contains: Annotated[str | None, Parameter(help="Part of the name, in any case.")] = None,
    label: Annotated[list[str] | None, Parameter(help="NAME=VALUE. Repeatable.")] = None,
    owner: Annotated[str | None, Parameter(help="Short for --label owner=OWNER.")] = None,
    since: Annotated[
        str | None, Parameter(help="Submitted since then: an age such as 2h, or a date and time.")
    ] = None,
    before: Annotated[
        str | None, Parameter(help="Submitted before then, written likewise.")
    ] = None,
    limit: Annotated[
        int, Parameter(help="The most to show.", validator=validators.Number(gte=1, lte=100_000))
    ] = 50,
    page_token: Annotated[str | None, Parameter(help="As the page before gave it.")] = None,
    where: Where | None = None,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> None:
    """Lists jobs, the newest first."""
    where = where or Where()
    with connect(deployment, where.project) as runtime:
        now = runtime.clock.now()
        wanted = listing.Wanted(
            states=_states(status or [], open),
            name=None if name is None else _text("--name", name),
            name_contains=_text("--name-contains", name_contains) if name_contains else "",
            labels=_labels([*(label or []), *[f"owner={owner}"] * (owner is not None)]),
            since=_time("--since", since, now),
            before=_time("--before", before, now),
            place=where.holds,
        )
        page = listing.page(runtime.store, wanted, now, limit, _last_seen(runtime, page_token))
    last = page.last_seen
    if as_json:
        jobs = [views.as_json(job, now) for job in page.jobs]
        output.document({"jobs": jobs, "next_page_token": last and last.id})
        return
    say(views.listed(page.jobs, now) if page.jobs else "No jobs so far." if last else "No jobs.")
    if last:
        reached = moment(last.created_at)
        say(f"That is back to {reached}. For older jobs, add --page-token {last.id}", sys.stderr)


def _states(words: Sequence[str], only_open: bool) -> frozenset[str]:
    states = {s for word in words for part in word.split(",") for s in listing.states_named(part)}
    if only_open and states and states.isdisjoint(listing.OPEN):
        raise RequestError(f"--open: no open job is {' or '.join(words)}; leave one of them out")
    return frozenset((states or set(listing.OPEN)) & set(listing.OPEN) if only_open else states)


def _text(flag: str, value: str) -> str:
    try:
        return one_line(value)
    except ValueError as error:
        raise RequestError(f"{flag}: {error}") from None


def _labels(pairs: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise RequestError(f"--label: {pair[:80]!r} is not NAME=VALUE, such as team=vision")
        if labels.setdefault(name, text := _text("--label", value)) != text:
            raise RequestError(
                f"--label: {name[:80]} is given twice, and a job has one value for it"
            )
    return labels


def _time(flag: str, value: str | None, now: datetime) -> datetime | None:
    """A time with no zone is local, as the times that are shown."""
    if value is None:
        return None
    try:
        return datetime.fromisoformat(value).astimezone()
    except (ValueError, OverflowError, OSError):
        pass
    try:
        return now - timedelta(seconds=parse_duration(value))
    except ValueError:
        raise RequestError(
            f"{flag}: {value[:40]!r} is neither an age of up to 400d, such as 90m or 7d, "
            "nor a date such as 2026-03-01 or 2026-03-01T09:00"
        ) from None


def _last_seen(runtime: Runtime, token: str | None) -> Job | None:
    if token is None:
        return None
    stored = runtime.store.load(token) if JOB_ID.fullmatch(token) else None
    if stored is None:
        raise RequestError(f"--page-token: {token[:40]!r} is not one that `stoker list` gave")
    return stored.job
