"""`stoker schema` and `stoker completion`."""

import os
from pathlib import PurePath
from typing import Annotated, Literal, get_args

from cyclopts import Parameter

from stoker.cli import output
from stoker.model.fields import RequestError

Shell = Literal["bash", "zsh", "fish"]


def schema(*, as_json: Annotated[bool, Parameter(name="--json", show=False)] = False) -> None:
    """Prints a JSON Schema of the request, with which an editor completes and checks one."""
    from stoker.model.schema import request_schema

    output.document(request_schema())


def completion(
    shell: Annotated[Shell | None, Parameter(help="Default: $SHELL.")] = None,
    /,
    *,
    install: Annotated[
        bool, Parameter(help="Save it, and load it from the shell's start-up file.")
    ] = False,
) -> None:
    """Prints the script with which a shell completes commands, flags and files."""
    from stoker.cli.app import app

    own = PurePath(os.environ.get("SHELL", "")).name
    shell = shell or next((name for name in get_args(Shell) if name == own), None)
    if shell is None:
        raise RequestError(f"name your shell, as one of {', '.join(get_args(Shell))}")
    if install:
        output.say(f"Wrote {app.install_completion(shell=shell)}. It works in new shells.")
    else:
        print(app.generate_completion(shell=shell))
