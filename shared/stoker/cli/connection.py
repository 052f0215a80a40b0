"""Reaches a deployment, and turns whatever goes wrong on the way into one clear message."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter
from google.auth.exceptions import GoogleAuthError

from stoker.cli.output import Failure
from stoker.cli.requests import home_project, known_deployment
from stoker.cli.settings import saved
from stoker.cloud.clients import Endpoints
from stoker.cloud.errors import CloudError, Denied, NotFound
from stoker.engine.runtime import Runtime
from stoker.model.addresses import ANYWHERE
from stoker.model.clock import SystemClock
from stoker.model.fields import RequestError
from stoker.model.job import Job, NewerFormat
from stoker.plan.context import region_of

DeploymentProject = Annotated[
    str | None,
    Parameter(
        name="--deployment",
        help="The project that Stoker is deployed in. Default: $STOKER_PROJECT, or the saved one.",
    ),
]
JobReference = Annotated[str, Parameter(help="A job's id or name.")]


@Parameter(name="*", group="Where to look")
@dataclass(frozen=True)
class Where:
    """gcluster's shared flags. Here they only narrow the search, so saved defaults do not apply."""

    cluster: Annotated[str | None, Parameter(alias="-c")] = None
    """Only jobs on this cluster."""
    location: Annotated[str | None, Parameter(alias="-l")] = None
    """Only jobs in this region, or in this zone's region."""
    project: Annotated[str | None, Parameter(alias="-p")] = None
    """Only jobs whose machines are in this project."""
    namespace: Annotated[str | None, Parameter(alias="--gke-namespace")] = None
    """Only jobs in this Kubernetes namespace."""
    skip_prereqs: Annotated[bool, Parameter(show=False)] = False

    def holds(self, job: Job) -> bool:
        """A job whose location is not known yet may be in any."""
        request = json.loads(job.request or "{}")
        asked = request.get("cluster", {})
        path = ((job.scope and job.scope.cluster) or "").split("/")
        place, name = (path[3], path[5]) if len(path) == 6 else (None, None)
        zones = [option.get("zone") for option in request.get("capacity", [])]
        places = [p for p in (place, asked.get("location"), *zones) if p and p != ANYWHERE]
        return (
            self.cluster in (None, name, asked.get("name"))
            and self.project in (None, job.project)
            and self.namespace in (None, asked.get("namespace", "default"))
            and (
                not (self.location and places) or region_of(self.location) in map(region_of, places)
            )
        )


@contextmanager
def connect(project: str | None, fallback: str | None = None) -> Iterator[Runtime]:
    """`fallback` is the machines' project, which is most often the deployment's too."""
    project = project or home_project() or fallback or saved().project
    if not project:
        raise RequestError(
            "no deployment: set STOKER_PROJECT to the project that Stoker is deployed in, or save "
            "it with `stoker config set deployment PROJECT`; or try `stoker local run` or "
            "`stoker local up`"
        )
    deployment = known_deployment(project)
    if deployment.project != project:
        raise RequestError(
            f"STOKER_DEPLOYMENT is for {deployment.project}, not {project}; unset it"
        )
    try:
        yield Runtime.connect("stoker-cli", deployment, Endpoints.from_environment(), SystemClock())
    except GoogleAuthError as error:
        raise Failure(
            f"no usable credentials ({error}); run `gcloud auth application-default login`"
        ) from None
    except NotFound as error:
        raise Failure(
            f"{error}\nIs Stoker deployed in {project}? `stoker doctor` checks."
        ) from None
    except Denied as error:
        raise Failure(
            f"{error}\nAsk to be one of the `operators` of the deployment in {project}."
        ) from None
    except CloudError as error:
        raise Failure(f"the deployment in {project} did not answer: {error}") from None
    except NewerFormat as error:
        raise Failure(str(error)) from None
