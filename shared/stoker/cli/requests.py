"""A request from a file, from flags, or from both."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from cyclopts import Parameter
from pydantic import ValidationError

from stoker.cli.flags import Change
from stoker.cli.flags import Flags as Flags
from stoker.cli.output import note
from stoker.cli.settings import saved
from stoker.model.addresses import Json
from stoker.model.deployment import Deployment
from stoker.model.document import MAX_BYTES, Document, read_document, read_documents
from stoker.model.fields import ZONE, RequestError, snake_case
from stoker.model.manifests import names_a_file
from stoker.model.reading import checked, located
from stoker.model.request import Request
from stoker.model.toolkit import read_toolkit_file
from stoker.model.variables import from_pairs

File = str | Path


def _no_flag(_: object, files: Path | tuple[Path, ...] | None) -> None:
    for file in map(str, files if isinstance(files, tuple) else [files]):
        if file.startswith("-") and file != "-":
            raise ValueError("That is no flag of this command, and no file's name.")


# So that - can be given.
A_FILE = Parameter(allow_leading_hyphen=True, validator=_no_flag)
RequestFile = Annotated[
    Path | None, A_FILE, Parameter(help="A request in YAML or JSON; - reads standard input.")
]

A_LOOK_AT_THE_MACHINES = {"workload": {"recipe": "hello"}}
"""What `plan` and `local run` assume when a deployment file comes with no workload."""
NO_PROJECT = "your-project"


# A flag for one of these replaces whichever other the file has.
_RIVALS = (
    {"reservation", "future_reservation", "provisioning_model"},
    {"command", "recipe", "manifest", "batch_script"},
)
_USERS_KEYS = {"env", "proxy_env", "server_env", "worker_env", "labels", "node_constraints"}
_UNDECODED = re.compile("[\ud800-\udfff]")


def read_file(name: File) -> bytes:
    """At most a little over the limit, so that a huge file is refused without being read."""
    try:
        if str(name) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise RequestError("- reads standard input, and nothing is piped in; name a file")
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(name).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RequestError(f"cannot read {name}: {error.strerror}") from None
    return data


def load(file: File | None, flags: Flags | None, *, defaults: Json | None = None) -> Request:
    with loaded(file, flags, defaults=defaults) as request:
        return request


@contextmanager
def loaded(
    file: File | None, flags: Flags | None, *, defaults: Json | None = None, cluster: str = ""
) -> Iterator[Request]:
    """While it is open, a refusal of the request gains the line or the flag that it is about.

    `cluster` stands in where flags alone give the request, and nothing says where it runs.
    """
    document = assemble(file, flags, defaults=defaults)
    if file is None and not _has_machines(document):
        if not cluster:
            raise RequestError(
                "capacity: is required; add --zone with --reservation or --provisioning-model, or "
                "name an existing cluster with --cluster or `stoker config set cluster NAME`"
            )
        note(f"no cluster is named or saved, so {cluster} stands in for it")
        _put(document, Change(("cluster", "name"), cluster, "--cluster"))
    request = checked(Request, document)
    try:
        yield request
    except RequestError as error:
        raise located(error, document) from None


def load_mapping(request: Json) -> Request:
    """As a file in the working directory that holds it."""
    try:
        document = read_document(json.dumps(request, default=_plain).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"the request cannot be written as JSON: {error}") from None
    if isinstance(document.value, dict):
        document.lines.clear()
        _bring_files(document, Path())
        _fill_in_saved(document, Flags())
    return checked(Request, document)


def _plain(value: object) -> object:
    """The `str` of any other object would be a silent misread."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal | date | UUID):
        return str(value)
    raise TypeError(f"{value!r:.40} is a {type(value).__name__}; give text, a number or a list")


def overridden(request: Request, flags: Flags) -> Request:
    """Saved defaults do not apply, since the request has been complete once."""
    document = Document(json.loads(request.canonical()))
    _apply(document, flags)
    _fill_in_implied(document, flags)
    return checked(Request, document)


def assemble(file: File | None, flags: Flags | None, *, defaults: Json | None = None) -> Document:
    """The file, a deployment file over it, then the flags. Defaults fill in what is left."""
    flags = flags or Flags()
    if file is None and not flags.given():
        raise RequestError("give a request file, or flags such as --name and --compute-type")
    document = Document({}) if file is None else read_document(read_file(file))
    if not isinstance(document.value, dict):
        return document
    _bring_files(document, Path(file).parent if file else Path())
    _apply(document, flags)
    _fill_in_saved(document, flags)
    _fill_in_implied(document, flags)
    document.value = (defaults or {}) | document.value
    return document


def _apply(document: Document, flags: Flags) -> None:
    for changes in (_toolkit_changes(document, flags), flags.changes()):
        for change in changes:
            _put(document, change, spared={each.path[-1] for each in changes})
    for text in flags.notes():
        note(text)
    _bring_files(document, Path())


def _fill_in_saved(document: Document, flags: Flags) -> None:
    """A request with capacity and no cluster wants a throw-away one, whichever is saved."""
    settings = saved()
    wanted: dict[tuple[str, ...], str | None] = {("project",): settings.project}
    on_gke = str(_at(document, "orchestrator") or "gke").strip().lower() == "gke"
    named = _at(document, "cluster", "name")
    adds_a_pool = flags.gke_nap_provisioning or flags.gke_nap_reservation
    if on_gke and not named and (adds_a_pool or not _has_machines(document)):
        named = wanted["cluster", "name"] = settings.cluster
    if on_gke and named and settings.cluster in (None, named):
        wanted["cluster", "location"] = settings.location
        wanted["cluster", "namespace"] = settings.namespace
    used = {path: value for path, value in wanted.items() if value and not _at(document, *path)}
    for path, value in used.items():
        _put(document, Change(path, value, "`stoker config`"))
    if used:
        shown = (f"{'.'.join(path)} {value}" for path, value in used.items())
        note(f"saved defaults: {', '.join(shown)}")


def _fill_in_implied(document: Document, flags: Flags) -> None:
    location = str(_at(document, "cluster", "location"))
    flagged = any(change.path[0] == "capacity" for change in flags.changes())
    if flagged and re.fullmatch(ZONE, location) and not _at(document, "capacity", "zone"):
        _put(document, Change(("capacity", "zone"), location, "the cluster's location"))
    if flags.restart_on_exit_codes and _at(document, "retries", "workload") is None:
        _put(document, Change(("retries", "workload"), 1, "--restart-on-exit-codes"))


def _has_machines(document: Document) -> bool:
    places = (["capacity"], ["cluster", "name"], ["cluster", "login_node"])
    return any(_at(document, *path) for path in places)


def _at(document: Document, *path: str) -> Any:
    value = document.value
    for step in path:
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        keys = value if isinstance(value, dict) else {}
        value = next((each for key, each in keys.items() if snake_case(key) == step), None)
    return value


def _toolkit_changes(document: Document, flags: Flags) -> list[Change]:
    if not flags.deployment_file:
        return []
    try:
        toolkit = read_toolkit_file(read_file(flags.deployment_file))
    except RequestError as error:
        raise RequestError(f"in {flags.deployment_file}: {error}") from None
    for text in toolkit.notes():
        note(text)
    if not (toolkit.vars.deployment_name or flags.name or _at(document, "name")):
        raise RequestError(
            f"in {flags.deployment_file}: vars.deployment_name: is required; add it, or give --name"
        )
    # On a cluster that stands already, the file only describes the machines.
    unwanted = ("capacity.", "network.") * bool(flags.cluster) + ("name",) * (
        "name" in document.value
    )
    return [
        Change(tuple(key.split(".")), value, str(flags.deployment_file))
        for key, value in toolkit.settings().items()
        if not key.startswith(unwanted)
    ]


def _bring_files(document: Document, folder: Path) -> None:
    """A published request has no files beside it, so their text goes into the request."""
    for section, key in (("workload", "manifest"), ("cluster", "kueue_config")):
        parent = next((v for k, v in document.value.items() if snake_case(k) == section), None)
        if not isinstance(parent, dict):
            continue
        for written, value in parent.items():
            if snake_case(written) == key and names_a_file(value):
                try:
                    parent[written] = [
                        each.value for each in read_documents(read_file(str(folder / value)))
                    ]
                except RequestError as error:
                    raise RequestError(f"{section}.{key}: {value}: {error}") from None


def _put(document: Document, change: Change, spared: Collection[str] = ()) -> None:
    """`spared` are keys that other flags set, so that two rival flags are reported."""
    path, value, origin = change
    if _UNDECODED.search(json.dumps([path, value], ensure_ascii=False)):
        raise RequestError(f"{'.'.join(path)}: the value is not valid UTF-8; retype it")
    section, written = document.value, []
    for depth, step in enumerate(path):
        own_words = depth > 0 and path[depth - 1] in _USERS_KEYS
        key = step if own_words else next((k for k in section if snake_case(k) == step), step)
        written.append(key)
        if depth == len(path) - 1 and value != {}:
            rivals = next((names for names in _RIVALS if step in names and not own_words), set())
            for other in [k for k in section if snake_case(k) in rivals - {*spared}]:
                del section[other]
            section[key] = value
            document.origins[tuple(written)] = origin
            return
        inner = section.get(key) or {}
        if step.endswith("env"):
            with suppress(ValueError):
                inner = from_pairs(inner)
        elif isinstance(inner, list) and len(inner) == 1:
            inner = inner[0]
        if not isinstance(inner, dict):
            raise RequestError(
                f"{step}: {origin} cannot change it as the file has it; edit the file"
            )
        section[key] = dict(inner)
        section = section[key]


def known_deployment(project: str | None = None) -> Deployment:
    """The settings in the environment, as after `stoker local up`; else the shipped defaults."""
    if text := os.environ.get("STOKER_DEPLOYMENT"):
        try:
            return Deployment.model_validate_json(text)
        except ValidationError as error:
            raise RequestError(
                f"STOKER_DEPLOYMENT is not valid: {error.errors()[0]['msg']}"
            ) from None
    project = project or home_project() or NO_PROJECT
    return checked(Deployment, Document({"project": project}))


def home_project() -> str | None:
    given = os.environ.get("STOKER_PROJECT") or saved().deployment
    return given or os.environ.get("GOOGLE_CLOUD_PROJECT")
