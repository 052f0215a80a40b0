"""One shell command, and the REST body that its flags are drawn from."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.model.addresses import Json

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDTH = 100


@dataclass
class Command:
    program: str
    """Stoker's own words, such as `gcloud compute networks create`. All the rest is quoted."""
    arguments: list[str] = field(default_factory=list)
    given: str | None = None
    """Its standard input: JSON or YAML."""
    notes: list[str] = field(default_factory=list)

    def flag(self, name: str, value: object) -> None:
        """Nothing for None, and `--no-NAME` for False."""
        if isinstance(value, bool):
            self.arguments.append(f"--{name}" if value else f"--no-{name}")
        elif isinstance(value, dict | list):
            self.arguments += [f"--{name}={listed(value)}"] * bool(value)
        elif value is not None:
            self.arguments.append(f"--{name}={value}")

    def flags(self, body: "Body", names: Mapping[str, str]) -> None:
        """`names` has the flag for each field whose value carries over as it is."""
        for path, name in names.items():
            self.flag(name, body.take(path))

    def note_lack(self, fields: list[str]) -> None:
        if fields:
            self.notes.append(f"Stoker also sets {', '.join(fields)}, for which this has no flag.")

    def __str__(self) -> str:
        lines = [self.program] if self.program else []
        for word in map(quoted, self.arguments):
            if len(lines[-1]) + len(word) + 3 > _WIDTH:
                lines.append(" ")
            lines[-1] += f" {word}"
        text = " \\\n".join(lines) + f" <<'EOF'\n{self.given}\nEOF" * (self.given is not None)
        return "\n".join([*map(comment, self.notes), *filter(None, [text])])


class Body:
    """Keeps what no flag has taken, so that a command never drops a setting in silence."""

    def __init__(self, body: Json) -> None:
        # Unlike a deep copy, this leaves no part shared between two places.
        self._left = json.loads(json.dumps(body))

    def take(self, path: str) -> Any:
        """A step is a key, or an index into a list."""
        *steps, last = path.split(".")
        found = self.peek(".".join(steps)) if steps else self._left
        return found.pop(last, None) if found else None

    def peek(self, path: str) -> Any:
        found: Any = self._left
        for step in path.split("."):
            found = found and (found[int(step)] if step.isdigit() else found.get(step))
        return found

    def drop(self, path: str, *defaults: object) -> None:
        """For a value that needs no flag."""
        if self.peek(path) in defaults:
            self.take(path)

    def left(self) -> list[str]:
        return list(_paths(self._left, ""))


def listed(value: Mapping[str, object] | Iterable[object]) -> str:
    """As `gcloud topic escaping` has it, where an item holds a comma."""
    pairs = value.items() if isinstance(value, Mapping) else None
    items = list(map(str, value)) if pairs is None else [_pair(*pair) for pair in pairs]
    if not any("," in item or item.startswith("^") for item in items):
        return ",".join(items)
    number = 0
    while any(f"~{number}" in item for item in items):
        number += 1
    return f"^~{number}#^" + f"~{number}#".join(items)


def quoted(word: str) -> str:
    """In bash's $'...' if it holds a character that must not reach a terminal."""
    if not _CONTROL.search(word):
        return shlex.quote(word)
    plain = word.replace("\\", "\\\\").replace("'", "\\'")
    coded = _CONTROL.sub(lambda m: "".join(f"\\x{byte:02x}" for byte in m[0].encode()), plain)
    return f"$'{coded}'"


def comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in text.split("\n"))


def without_marks(labels: Json | None) -> Json:
    """The sweep would delete, as an orphan, whatever a person made with Stoker's labels."""
    return {key: value for key, value in (labels or {}).items() if not key.startswith("stoker-")}


def _pair(key: str, value: object) -> str:
    return key if value is True else f"{key}={value}"


def _paths(value: object, path: str) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(each, f"{path}.{key}")
    else:
        yield path[1:]
