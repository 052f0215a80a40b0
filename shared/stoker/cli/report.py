"""`stoker report`."""

import sys
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, TextIO

from cyclopts import Parameter, validators

from stoker.cli import output
from stoker.cli.connection import DeploymentProject, connect
from stoker.cli.output import AsJson, say
from stoker.client.jobs import find
from stoker.engine.benchmarks import History, benchmark_files
from stoker.engine.footprint import footprint_of
from stoker.engine.metering import metered_until
from stoker.engine.runtime import Runtime
from stoker.engine.utilisation import utilisation_since
from stoker.model.durations import parse_duration
from stoker.model.fields import RequestError
from stoker.model.history import benchmark_of
from stoker.model.job import Job
from stoker.reports.page import render
from stoker.reports.utilisation import Utilisation, lines


def report(
    *names: Annotated[str, Parameter(help="Benchmarks or jobs. Default: all, the newest first.")],
    out: Annotated[Path, Parameter(alias=["-o", "--output"], help="The file to write.")] = Path(
        "stoker-report.html"
    ),
    limit: Annotated[
        int, Parameter(help="The most jobs to show.", validator=validators.Number(gte=1, lte=1000))
    ] = 50,
    since: Annotated[
        str | None, Parameter(help="The period of the reserved against used hours. Default: 7d.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Parameter(negative=(), help="A label to group used hours by. Default: all of a job's."),
    ] = None,
    deployment: DeploymentProject = None,
    as_json: AsJson = False,
) -> None:
    """Writes one HTML page: timelines and costs, benchmarks' trends, and reservations' use."""
    try:
        period, used = timedelta(seconds=parse_duration("7d" if since is None else since)), None
    except ValueError as error:
        raise RequestError(f"--since: {error}") from None
    progress = sys.stderr if as_json else sys.stdout
    with connect(deployment) as runtime:
        if names:
            named = {job.id: job for name in names for job in _jobs(runtime, name, limit)}
            jobs, also = list(named.values()), []
        else:
            jobs, also = runtime.store.newest(limit), list(benchmark_files(runtime.store.documents))
        if by or since or not names:
            keys = [key.strip() for given in by or [] for key in given.split(",")]
            used = utilisation_since(runtime, runtime.clock.now() - period, keys)
            for line in [] if as_json else lines(used):
                say(line)
        write_report(runtime, jobs, out, progress, also, used)
    if as_json:
        hours = {"hours": used.model_dump(mode="json")} if used else {}
        output.document({"report": str(out), "jobs": [job.id for job in jobs]} | hours)


def write_report(
    runtime: Runtime,
    jobs: Sequence[Job],
    file: Path,
    progress: TextIO,
    also: Sequence[str] = (),
    used: Utilisation | None = None,
) -> None:
    """With the history of these jobs' benchmarks, and `also` that of others."""
    history = History(runtime.store.documents)
    names = {benchmark_of(job) or job.name for job in jobs if job.figures or benchmark_of(job)}
    runs = {run.job: run for name in sorted({*names, *also}) for run in history.named(name)}
    now = runtime.clock.now()
    jobs = [metered_until(job, now) for job in jobs]
    for job in jobs:
        if job.open:
            job.footprint = footprint_of(job, runtime.deployment)
    page = render(runtime.deployment.project, jobs, list(runs.values()), now, used)
    try:
        file.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise RequestError(f"cannot write the report to {file}: {error.strerror}") from None
    say(f"Wrote {file}.", progress)


def _jobs(runtime: Runtime, name: str, limit: int) -> list[Job]:
    runs = History(runtime.store.documents).named(name)
    past = [stored.job for run in runs[-limit:] if (stored := runtime.store.load(run.job))]
    newest = runtime.store.find(name) if runs else find(runtime, name)
    return [*past, newest] if newest else past
