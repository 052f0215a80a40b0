"""`stoker extend`."""

from typing import Annotated

from cyclopts import Parameter

from stoker.cli import output, views
from stoker.cli.connection import DeploymentProject, JobReference, connect
from stoker.cli.output import AsJson, Failure, say
from stoker.client.jobs import find, one_open_job, until_intake_answers
from stoker.engine.runtime import Runtime
from stoker.model.document import Document
from stoker.model.durations import format_duration
from stoker.model.events import REQUESTS
from stoker.model.fields import RequestError
from stoker.model.identity import rejection_id
from stoker.model.job import Job, Phase
from stoker.model.reading import checked
from stoker.model.request import Extension


def extend(
    job: JobReference,
    /,
    *,
    run: Annotated[str | None, Parameter(help="The new limits.run in all, such as 48h.")] = None,
    wait: Annotated[str | None, Parameter(help="The new limits.wait.")] = None,
    accelerator_hours: Annotated[float | None, Parameter(help="The new total.")] = None,
    cost: Annotated[float | None, Parameter(help="The new limits.cost.")] = None,
    silence: Annotated[str | None, Parameter(help="The new limits.silence.")] = None,
    keep_on_failure: Annotated[str | None, Parameter(help="Counted from the failure.")] = None,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> None:
    """Gives an open job new limits, higher or lower, as far as the policy allows."""
    limits = {
        "run": run,
        "wait": wait,
        "accelerator_hours": accelerator_hours,
        "cost": cost,
        "silence": silence,
    }
    limits = {name: value for name, value in limits.items() if value is not None}
    if not limits and keep_on_failure is None:
        raise RequestError("name a limit and its new value, such as --run 48h")
    body = {"extend": job, "limits": limits, "keep_on_failure": keep_on_failure}
    asked = checked(Extension, Document({k: v for k, v in body.items() if v is not None}))
    with connect(deployment) as runtime:
        found = one_open_job(runtime, job)
        if not found.open:
            raise Failure(f"job {found.id} has already closed: {views.headline(found)}")
        found = _send(runtime, found, asked.model_copy(update={"extend": found.id}))
    if as_json:
        output.document(views.as_json(found))
        return
    say(f"Job {found.id} now has these limits: {views.limits(found)}")
    if found.phase is Phase.RUNNING and found.run_seconds > found.run_seconds_granted:
        granted = format_duration(found.run_seconds_granted)
        say(
            f"The cluster holds the running workload to {granted}"
            ", so it is stopped then and started again, at no cost to its retries. "
            "limits.run_ceiling in a request avoids that."
        )


def _send(runtime: Runtime, job: Job, asked: Extension) -> Job:
    message_id = runtime.bus.publish(REQUESTS, asked.model_dump_json(exclude_none=True).encode())
    for _ in until_intake_answers(f"the change to job {job.id} was published"):
        job = find(runtime, job.id)
        if all(getattr(job, name) == value for name, value in asked.new_limits().items()):
            break
        if refusal := runtime.store.load(rejection_id(message_id)):
            raise RequestError(str(refusal.job.reason))
        if not job.open:
            raise Failure(f"job {job.id} closed first: {views.headline(job)}")
    return job
