"""`stoker cancel`."""

import sys
from typing import Annotated, TextIO

from cyclopts import Parameter

from stoker.cli import output, views
from stoker.cli.connection import DeploymentProject, Where, connect
from stoker.cli.following import WaitFlag, follow
from stoker.cli.output import AsJson, say
from stoker.client import jobs
from stoker.engine.runtime import Runtime
from stoker.model.addresses import last_part
from stoker.model.fields import RequestError
from stoker.model.job import Job, read_record


def cancel(
    job: Annotated[str | None, Parameter(help="A job's id or name.")] = None,
    /,
    *,
    every: Annotated[bool, Parameter(name="--all", help="Every open job.")] = False,
    wait: WaitFlag = False,
    where: Where | None = None,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> None:
    """Stops a job in any phase, and releases all that it holds."""
    progress, where = sys.stderr if as_json else sys.stdout, where or Where()
    if every == (job is not None):
        raise RequestError("name one job to cancel, or give --all")
    with connect(deployment, where.project) as runtime:
        if job is None:
            cancelled = _cancel_all(runtime, where, progress)
            ended = [follow(runtime, each, progress) if wait else each for each in cancelled]
            if as_json:
                output.document({"jobs": [views.as_json(each) for each in ended]})
            return
        found = jobs.cancel(runtime, jobs.one_open_job(runtime, job, where.holds))
        if not found.cancelled_at:
            say(f"Job {found.id} has already closed: {views.headline(found)}", progress)
        elif wait:
            found = follow(runtime, found, progress)
        else:
            shows = f"`stoker inspect {found.id}` shows its teardown"
            say(f"Job {found.id} is cancelled. {shows}.", progress)
    if as_json:
        output.document(views.as_json(found))


def _cancel_all(runtime: Runtime, where: Where, progress: TextIO) -> list[Job]:
    """With no place given, no record is parsed first, so a bad one holds no cancel back."""
    records = runtime.store.open_records()
    if where != Where(skip_prereqs=where.skip_prereqs):
        records = [record for record in records if where.holds(read_record(record.fields))]
    ids = [last_part(record.path) for record in records]
    cancelled = _cancel_each(runtime, ids)
    # One that was ending may have left its pools warm just before its cancel came.
    if heirs := {heir for job in cancelled for heir in job.heirs} - set(ids):
        still_open = {last_part(record.path) for record in runtime.store.open_records()}
        cancelled += _cancel_each(runtime, sorted(heirs & still_open))
    for job in cancelled:
        ended = "cancelled" if job.cancelled_at else "closed"
        say(f"Job {job.id} ({job.name}) is {ended}.", progress)
    if not cancelled:
        say("No job is open.", progress)
    return cancelled


def _cancel_each(runtime: Runtime, ids: list[str]) -> list[Job]:
    for id in ids:
        jobs.send_cancel(runtime, id)
    return [jobs.once_cancelled(runtime, id) for id in ids]
