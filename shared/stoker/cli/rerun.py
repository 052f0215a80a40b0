"""`stoker rerun`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from stoker.cli import output, views
from stoker.cli.connection import DeploymentProject, JobReference, connect
from stoker.cli.flags import Flags
from stoker.cli.following import Timeout, WaitFlag, follow, seconds_in
from stoker.cli.output import AsJson, note, say
from stoker.cli.own_code import with_own_code
from stoker.cli.requests import overridden
from stoker.client.jobs import find, publish
from stoker.client.status import headline
from stoker.model.fields import RequestError
from stoker.model.job import Job, Outcome
from stoker.model.request import Request


def rerun(
    job: JobReference,
    /,
    *,
    flags: Flags | None = None,
    newest_image: Annotated[
        bool, Parameter(help="Look the image's tag up again, in place of the digest that ran.")
    ] = False,
    force: Annotated[bool, Parameter(help="Even though the job is still open.")] = False,
    wait: WaitFlag = False,
    timeout: Timeout = None,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> int:
    """Submits a job's request again as a new job. Flags override it."""
    flags, seconds = flags or Flags(), seconds_in(timeout)
    progress, wait = sys.stderr if as_json else sys.stdout, wait or seconds is not None
    with connect(deployment) as runtime:
        earlier = find(runtime, job)
        request = _request_of(earlier, force)
        if not newest_image:
            request = _with_image_that_ran(request, earlier)
        request = with_own_code(overridden(request, flags), flags, runtime.deployment)
        if earlier.extended:
            note(f"the limits are the request's, and not those that {earlier.id} was extended to")
        again = publish(runtime, request)
        accepted = f"Job {again.id} ({again.name}) was accepted, as a rerun of {earlier.id}"
        say(f"{accepted}. Limits: {views.limits(again)}.", progress)
        if wait:
            again = follow(runtime, again, progress, timeout=seconds)
    if as_json:
        output.document(views.as_json(again) | {"rerun_of": earlier.id})
    return int(wait and again.outcome is not Outcome.SUCCEEDED)


def _with_image_that_ran(request: Request, job: Job) -> Request:
    digests = {image.partition("@")[0]: image for image in job.images}
    if not (image := digests.get(request.workload.image or "")):
        return request
    workload = request.workload.model_copy(update={"image": image})
    return request.model_copy(update={"workload": workload})


def _request_of(job: Job, force: bool) -> Request:
    if job.outcome is Outcome.REJECTED:
        raise RequestError(
            f"job {job.id} was {headline(job)}\nA rejected request is not kept; correct it and "
            "submit it, or give an earlier job's id"
        )
    if job.warm:
        raise RequestError(f"job {job.id} only holds warm pools; rerun job {job.warm.left_by}")
    ended = job.ending and not job.ending.retry
    if job.open and not (ended or job.cancelled_at or force):
        raise RequestError(
            f"job {job.id} is still open ({headline(job)}); cancel it first, or add --force to "
            "run both"
        )
    # With the same request id it would be the same job.
    return job.parsed_request().model_copy(update={"request_id": None})
