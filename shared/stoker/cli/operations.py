"""`stoker rbac` and `stoker dead-letters`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from stoker.cli import output
from stoker.cli.connection import DeploymentProject, connect
from stoker.cli.output import AsJson, Failure, say, table
from stoker.cli.settings import Settings, saved
from stoker.cloud.errors import google_errors
from stoker.deploy import DeployError, dead_letters
from stoker.deploy.settings import read_deployment
from stoker.engine.runtime import Runtime
from stoker.model.document import Document
from stoker.model.reading import checked
from stoker.plan import access

if TYPE_CHECKING:
    import requests

Region = Annotated[
    str | None,
    Parameter(
        help="The region that Stoker is deployed in. Default: the saved one, or us-central1.",
        env_var="STOKER_REGION",
    ),
]


def home_region(given: str | None) -> str:
    document = Document({"region": given}, origins={("region",): "--region or STOKER_REGION"})
    return checked(Settings, document).region or saved().region or "us-central1"


def rbac(
    *, deployment: DeploymentProject = None, region: Region = None, as_json: AsJson = False
) -> None:
    """Prints the RBAC that the functions need on an existing cluster, for `kubectl apply -f -`."""
    with _deployed(deployment) as runtime:
        settings = runtime.deployment
        if not settings.accounts:
            settings = read_deployment(settings.project, home_region(region), rest_session(runtime))
    listing = {"apiVersion": "v1", "kind": "List", "items": access.rbac(settings)}
    if as_json:
        output.document(listing)
    else:
        say(output.as_yaml([listing]))


def list_dead_letters(*, deployment: DeploymentProject = None, as_json: AsJson = False) -> None:
    """Shows them, and leaves them where they are."""
    with _deployed(deployment) as runtime:
        letters = dead_letters.list_dead_letters(
            runtime.deployment.project, runtime.clients.subscriber
        )
    _show(letters, "No dead letters.", as_json)


def replay_dead_letters(
    *ids: Annotated[str, Parameter(help="Default: all of them.")],
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> None:
    """Publishes them again, each on the topic that it came from."""
    with _deployed(deployment) as runtime:
        clients = runtime.clients
        letters = dead_letters.replay_dead_letters(
            runtime.deployment.project, clients.subscriber, clients.publisher, ids=ids or None
        )
    _show(letters, "Nothing was replayed.", as_json)


def rest_session(runtime: Runtime) -> "requests.Session":
    if runtime.deployment.simulated:
        raise Failure("the local stack is not a deployment in Google Cloud; unset its variables")
    from google.auth.transport.requests import AuthorizedSession

    return AuthorizedSession(runtime.clients.credentials)


@contextmanager
def _deployed(project: str | None) -> Iterator[Runtime]:
    try:
        with connect(project) as runtime, google_errors():
            yield runtime
    except DeployError as error:
        raise Failure(str(error)) from None


def _show(letters: list[dead_letters.DeadLetter], if_none: str, as_json: bool) -> None:
    texts = [letter.data.decode(errors="replace") for letter in letters]
    pairs = list(zip(letters, texts, strict=True))
    if as_json:
        shown = [
            {
                "id": each.id,
                "function": each.function,
                "published_at": each.published_at,
                "data": text,
            }
            for each, text in pairs
        ]
        output.document({"dead_letters": shown})
        return
    rows = [(each.id, each.function or "", each.published_at, text[:80]) for each, text in pairs]
    say(table([("ID", "FUNCTION", "PUBLISHED", "DATA"), *rows]) if rows else if_none)
