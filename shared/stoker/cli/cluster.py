"""`stoker cluster up` and `down`. A standing cluster is a job that runs nothing and expires."""

import json
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stoker.cli import output, views
from stoker.cli.connection import DeploymentProject, connect
from stoker.cli.following import follow
from stoker.cli.output import AsJson, moment, say
from stoker.cli.requests import Flags, RequestFile, assemble, known_deployment, read_file
from stoker.client.jobs import publish
from stoker.engine.runtime import Runtime
from stoker.model.events import REQUESTS
from stoker.model.fields import RequestError, snake_case
from stoker.model.identity import job_id
from stoker.model.job import Job, read_record
from stoker.model.reading import checked
from stoker.model.request import Request
from stoker.model.toolkit import read_toolkit_file
from stoker.plan.planner import admit

NoWait = Annotated[
    bool, Parameter(name="--no-wait", help="Return as soon as Stoker has the request.")
]


def up(
    file: RequestFile = None,
    /,
    *,
    flags: Flags | None = None,
    expires: Annotated[
        str | None,
        Parameter(help="How long it stands, such as 3d. Default: the deployment's run limit."),
    ] = None,
    no_wait: NoWait = False,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> int:
    """Makes a validated cluster that stays until it expires or is taken down."""
    request = standing_request(file, flags or Flags(), expires)
    admit(request, known_deployment(deployment), job_id(request.name))
    progress, name = sys.stderr if as_json else sys.stdout, str(request.cluster.name)
    with connect(deployment, request.project) as runtime:
        if owners := _jobs_on(runtime, name, standing=True):
            raise RequestError(
                f"cluster {name} stands already, as job {owners[0].id}; choose another name"
            )
        job = publish(runtime, request)
        if not no_wait:
            job = follow(runtime, job, progress, until=lambda job: job.running_since)
    if job.running_since:
        end = moment(job.running_since + timedelta(seconds=job.run_seconds_left))
        say(f"Cluster {name} is up until {end}. Jobs name it with --cluster {name}.", progress)
        say(f"To make it the default: stoker config set cluster {name}", progress)
    elif job.open:
        say(f"Cluster {name} is being made, as job {job.id}.", progress)
    if as_json:
        output.document(views.as_json(job))
    return int(not job.open)


def down(
    name: Annotated[str | None, Parameter(help="The cluster.")] = None,
    /,
    *,
    deployment_file: Annotated[
        Path | None, Parameter(alias="-d", help="The Cluster Toolkit deployment file that made it.")
    ] = None,
    force: Annotated[bool, Parameter(help="Also cancel the jobs that are on it.")] = False,
    no_wait: NoWait = False,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> None:
    """Deletes a standing cluster, and reads the deletion back."""
    variables = read_toolkit_file(read_file(deployment_file)).vars if deployment_file else None
    # `gcluster destroy` takes the deployment's folder.
    name = (name or (variables and variables.deployment_name) or "").rstrip("/")
    if not name:
        raise RequestError("give the cluster's name, or its deployment file with -d")
    progress = sys.stderr if as_json else sys.stdout
    with connect(deployment, variables.project_id if variables else None) as runtime:
        owners, guests = (
            _jobs_on(runtime, name, standing=True),
            _jobs_on(runtime, name, standing=False),
        )
        if not owners:
            raise RequestError(
                f"Stoker has no standing cluster {name!r}; `stoker list --open` shows its jobs"
            )
        guests = [job for job in guests if job.project == owners[0].project]
        if guests and not force:
            ids = ", ".join(job.id for job in guests[:10])
            raise RequestError(f"jobs are on cluster {name} ({ids}); wait for them, or add --force")
        for job in (*guests, owners[0]):
            runtime.bus.publish(REQUESTS, json.dumps({"cancel": job.id}).encode())
        job = owners[0] if no_wait else follow(runtime, owners[0], progress)
    say(f"Cluster {name} {'is being deleted' if job.open else 'is gone'}.", progress)
    if as_json:
        output.document(views.as_json(job))


def standing_request(file: Path | None, flags: Flags, expires: str | None) -> Request:
    """The cluster takes the job's name, unless it has one of its own. Any workload is left out."""
    document = assemble(file, replace(flags, cluster=None, name=flags.name or flags.cluster))
    if isinstance(document.value, dict):
        given = document.value = {snake_case(key): value for key, value in document.value.items()}
        cluster, limits = given.get("cluster") or {}, given.get("limits") or {}
        if isinstance(cluster, dict) and isinstance(limits, dict):
            name = flags.cluster or cluster.get("name") or given.get("name")
            given["cluster"] = cluster | {"name": name, "standing": True}
            given["limits"] = limits | ({"run": expires} if expires else {})
            given.pop("workload", None)
    return checked(Request, document)


def _jobs_on(runtime: Runtime, name: str, *, standing: bool) -> list[Job]:
    jobs = [read_record(record.fields) for record in runtime.store.open_records()]
    clusters = [json.loads(job.request).get("cluster", {}) for job in jobs]
    return [
        job
        for job, cluster in zip(jobs, clusters, strict=True)
        if cluster.get("name") == name and cluster.get("standing", False) == standing
    ]
