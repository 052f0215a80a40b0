"""The public functions. Each does what the command of its name does, with the same code."""

import json
import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from stoker.api.results import (
    DeploymentError,
    InvalidRequest,
    Job,
    JobFailed,
    JobNotFound,
    WaitTimeout,
)
from stoker.cli.connection import connect
from stoker.cli.flags import Flags
from stoker.cli.output import Failure, notes_to
from stoker.cli.requests import known_deployment, load_mapping, loaded, overridden
from stoker.client import jobs, status
from stoker.client.attempt_output import Selection
from stoker.client.logs import followed, saved
from stoker.engine.metering import metered_until
from stoker.engine.runtime import Runtime
from stoker.model.fields import RequestError
from stoker.model.identity import job_id
from stoker.model.job import Job as Record
from stoker.model.request import Request
from stoker.plan.planner import admit

_logger = logging.getLogger("stoker.api")


def submit(
    request: Mapping[str, Any] | str | os.PathLike[str],
    *,
    request_id: str | None = None,
    deployment: str | None = None,
) -> Job:
    """Publishes a request, given as a mapping or as a file's path, and returns once it is accepted.

    The same `request_id` is the same job, so a task that is retried starts no second one.
    `deployment` is the project that Stoker is deployed in; the default is the command's.
    """
    with _public_errors(), notes_to(_logger.info), _read(request) as asked:
        if request_id is not None:
            asked = overridden(asked, Flags(request_id=_text("request_id", request_id)))
        admit(asked, known_deployment(deployment), job_id(asked.request_id or asked.name))
        with connect(deployment, asked.project) as runtime:
            return _result(runtime, jobs.publish(runtime, asked))


def get(job: Job | str, *, deployment: str | None = None) -> Job:
    """The job as it is now. Text is an id, a name (its newest job) or a request id."""
    with _reaching(job, deployment) as (runtime, reference):
        return _result(runtime, jobs.find(runtime, reference))


def wait(
    job: Job | str,
    *,
    timeout: float | timedelta | None = None,
    check: bool = False,
    deployment: str | None = None,
) -> Job:
    """Returns the job once it has closed, whatever its outcome.

    With `check`, an outcome other than succeeded raises JobFailed. After `timeout` seconds it
    raises WaitTimeout. Neither that nor an interrupt cancels the job.
    """
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
        raise InvalidRequest(f"timeout: {timeout!r} is not a timedelta or 0 or more seconds")
    began = time.monotonic()
    with _reaching(job, deployment) as (runtime, reference):
        found = jobs.find(runtime, reference)
        with _detaching(found):
            for latest in jobs.updates(runtime, found):
                if latest.open and seconds is not None and time.monotonic() >= began + seconds:
                    break
        result = _result(runtime, latest)
    if not result.done:
        raise WaitTimeout(result)
    if check and not result.succeeded:
        raise JobFailed(result)
    return result


def cancel(job: Job | str, *, deployment: str | None = None) -> Job:
    """Stops the job, and returns once it has seen the cancel. `wait` then follows the teardown.

    A job that has closed is returned as it is. A name must be that of one open job at most.
    """
    with _reaching(job, deployment) as (runtime, reference):
        return _result(runtime, jobs.cancel(runtime, jobs.one_open_job(runtime, reference)))


def logs(
    job: Job | str,
    *,
    follow: bool = False,
    pod: str | None = None,
    node: str | None = None,
    attempt: int | None = None,
    tail: int | None = None,
    deployment: str | None = None,
) -> Iterator[str]:
    """The job's output a line at a time, without line ends: its first pod's, or the failed one's.

    With `follow` it yields every attempt in turn, as it is printed, until the job has closed.
    """
    for name, number, least in (("attempt", attempt, 1), ("tail", tail, 0)):
        if number is not None and not (isinstance(number, int) and number >= least):
            raise InvalidRequest(f"{name}: {number!r} is not a whole number of {least} or more")
    pods = [] if pod is None else [_text("pod", pod)]
    nodes = [] if node is None else [_text("node", node)]
    selection = Selection(pods, nodes, attempt=attempt, tail=tail)
    return _lines(get(job, deployment=deployment), selection, follow)


def _lines(job: Job, selection: Selection, follow: bool) -> Iterator[str]:
    with _reaching(job, None) as (runtime, id):
        found = jobs.find(runtime, id)
        with _detaching(found):
            for each in (followed if follow else saved)(runtime, found, selection, _logger.info):
                yield from each.lines


@contextmanager
def _read(request: object) -> Iterator[Request]:
    if isinstance(request, Mapping):
        yield load_mapping(dict(request))
    elif isinstance(request, str | os.PathLike) and not set("\n\0") & set(str(request)):
        # Absolute, since the command takes `-` for its standard input.
        with loaded(str(Path(request).absolute()), None) as asked:
            yield asked
    else:
        raise RequestError(f"request: {request!r:.40} is neither a mapping nor the path of a file")


@contextmanager
def _reaching(job: Job | str, deployment: str | None) -> Iterator[tuple[Runtime, str]]:
    reference, home = (
        (job.id, job.deployment) if isinstance(job, Job) else (_text("job", job), None)
    )
    with _public_errors(), connect(deployment or home) as runtime:
        yield runtime, reference


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except jobs.NoSuchJob as error:
        raise JobNotFound(str(error)) from None
    except RequestError as error:
        raise InvalidRequest(str(error)) from None
    except Failure as error:
        raise DeploymentError(str(error)) from None


@contextmanager
def _detaching(job: Record) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if job.open:
            interrupt.add_note(f"The job goes on. To stop it: stoker.cancel({job.id!r})")
        raise


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidRequest(f"{name}: must be text, not {value!r:.40}")
    return value


def _result(runtime: Runtime, job: Record) -> Job:
    now = runtime.clock.now()
    return Job(
        id=job.id,
        name=job.name,
        summary=status.headline(job, now),
        state=status.state(job, now),
        outcome=job.outcome.value if job.outcome else None,
        reason=job.reason,
        exit_code=job.exit_code,
        attempts=job.attempt,
        labels=json.loads(job.request).get("labels", {}),
        figures=dict(job.figures.metrics) if job.figures else {},
        accelerator_hours=metered_until(job, now).usage.accelerator_hours,
        created_at=job.created_at,
        closed_at=job.closed_at,
        evidence=job.evidence,
        deployment=runtime.deployment.project,
        simulated=job.simulated,
    )
