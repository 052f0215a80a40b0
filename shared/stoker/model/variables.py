"""Commands and variables: text that a process is started with."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from stoker.model.fields import FieldError, shown

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,252}"
LONGEST_TEXT = 120 * 1024
"""Linux refuses to start a program with an argument or a variable of 128 KiB."""


def _fits_a_process(text: str) -> str:
    size = len(text.encode())
    if size > LONGEST_TEXT:
        raise ValueError(
            f"is {size:,} bytes and the limit is {LONGEST_TEXT // 1024} KiB; "
            "move it into a file in the image or a bucket"
        )
    return str(text)


def variable_name(name: str) -> str:
    if not re.fullmatch(VARIABLE_NAME, name):
        raise FieldError(name, f"{shown(name)} is not a variable name; use letters, digits and _")
    if name.startswith("STOKER_"):
        raise FieldError(name, "Stoker sets the STOKER_ variables itself; choose another name")
    return name


def from_pairs(given: object) -> object:
    """A list as Compose writes it (`- A=1`) or as Kubernetes does (`- {name: A, value: 1}`)."""
    if not isinstance(given, list):
        return given
    variables: dict[str, object] = {}
    for number, item in enumerate(given, 1):
        if isinstance(item, str) and "=" in item:
            name, _, value = item.partition("=")
        elif isinstance(item, dict) and item.keys() == {"name", "value"}:
            name, value = str(item["name"]), item["value"]
        else:
            raise ValueError(f"item {number} is not NAME=VALUE; write a mapping of NAME: VALUE")
        if name in variables:
            raise FieldError(name, "is given twice; keep one")
        variables[name] = value
    return variables


def _named_well(variables: dict[str, str]) -> dict[str, str]:
    return {variable_name(name): value for name, value in variables.items()}


Text = Annotated[str, AfterValidator(_fits_a_process)]
Variables = Annotated[dict[str, Text], BeforeValidator(from_pairs), AfterValidator(_named_well)]
