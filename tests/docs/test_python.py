"""The Python blocks of the manual, and its tables of the API."""

import dataclasses
import inspect
import json
import sys
from types import SimpleNamespace

import pytest

import stoker as api
from tests.docs.manual import PAGES, blocks, first_column

PAGE = "docs/python.md"
NOTEBOOK, AIRFLOW = blocks(PAGE, "python")
[TAGGED_LINE] = blocks("docs/metrics.md", "python")


def test_no_block_is_left_out():
    shown = {block for page in PAGES for block in blocks(page, "python")}
    assert shown == {NOTEBOOK, AIRFLOW, TAGGED_LINE}


def test_the_notebook(deploy, capsys):
    deploy()
    exec(NOTEBOOK, {})
    *log, last = capsys.readouterr().out.splitlines()
    assert "Global device count: 4" in log and last.startswith("succeeded 4")


def test_an_airflow_task_that_is_tried_again_starts_no_second_job(
    deploy, readers_folder, monkeypatch
):
    """Airflow is too large to install for this, so its decorators only collect the task."""
    tasks = []

    def task(**_options):
        return lambda function: lambda: tasks.append(function)

    sdk = SimpleNamespace(dag=lambda **_options: lambda function: function, task=task)
    monkeypatch.setitem(sys.modules, "airflow.sdk", sdk)
    lab = deploy()
    exec(AIRFLOW, {})
    [train] = tasks
    first, again = (train(run_id="scheduled__2026-03-01T00:00:00+00:00") for _ in range(2))
    assert list(lab.witness.records) == [first] == [again] and api.get(first).succeeded


def test_the_tagged_line_is_read_as_figures(stoker, tmp_path, capsys):
    exec(TAGGED_LINE, {"json": json})
    (log := tmp_path / "train.log").write_text(capsys.readouterr().out)
    figures = stoker("metrics", log, "--json").json["metrics"]
    assert figures == {"images_per_second": 5120.5, "step_ms": 48}


def test_the_tables_have_every_public_name():
    functions = [written.partition("(")[0] for written in first_column(PAGE, "Functions")]
    assert {*functions, *first_column(PAGE, "Errors"), "Job", "__version__"} == set(api.__all__)
    properties = [name for name, each in vars(api.Job).items() if isinstance(each, property)]
    fields = [field.name for field in dataclasses.fields(api.Job)]
    assert sorted(first_column(PAGE, "Job")) == sorted([*fields, *properties])


@pytest.mark.parametrize("written", first_column(PAGE, "Functions"))
def test_a_signature_is_the_functions_own(written):
    name = written.partition("(")[0]
    own = inspect.signature(getattr(api, name)).parameters.values()
    bare = [inspect.Parameter(each.name, each.kind) for each in own]
    assert written == f"{name}{inspect.Signature(bare)}"
