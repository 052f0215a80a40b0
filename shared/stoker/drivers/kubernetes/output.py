"""What a container has printed since a given line, also across a restart.

The kubelet has no offsets, only each line's time. So a cursor names the last line that was read,
and the next read starts a little before that line and skips up to it.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from stoker.cloud.errors import CloudError, NotFound, Refused
from stoker.cloud.kubernetes import Kubernetes
from stoker.model.output import LONGEST_PART, Part

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)) ")
_DISORDER = timedelta(seconds=1)
"""The runtime stamps stdout and stderr apart, so a later line may have a slightly earlier time."""

Log = Callable[[datetime | None, bool], Iterable[bytes]]
"""Stamped lines, given a time to start from and whether the previous container is meant."""


class _Line(NamedTuple):
    stamp: bytes = b""
    repeat: int = 0
    """Counts the lines in a row that have this time."""
    length: int = 0
    """How much of it there was: a long line reaches the log in pieces."""

    def cursor(self) -> str:
        return f"{self.stamp.decode()} {self.repeat} {self.length}" if self.stamp else ""

    @classmethod
    def at(cls, cursor: str) -> "_Line":
        stamp, repeat, length = cursor.split() if cursor else ("", "0", "0")
        return cls(stamp.encode(), int(repeat), int(length))


class _Read(NamedTuple):
    data: bytes
    last: _Line
    joins: bool
    """The cursor's own line was there, so nothing lies between it and `data`."""
    cut: bool = False


def output(
    kubernetes: Kubernetes, namespace: str, cursors: Mapping[str, str]
) -> dict[str, Part | None]:
    found: dict[str, Part | None] = {}

    def read(member: str) -> None:
        pod, _, container = member.partition("/")
        log = partial(kubernetes.stamped_log, namespace, pod, container)
        try:
            found[member] = printed_since(log, cursors[member])
        except NotFound:
            found[member] = None
        except CloudError:
            # One node that does not answer must not cost the others' output.
            return

    with ThreadPoolExecutor(len(cursors) or 1) as pool:
        list(pool.map(read, cursors))
    return found


def printed_since(log: Log, cursor: str) -> Part:
    known = _Line.at(cursor)
    current = _read(log, known, previous=False)
    if current.joins or not (cursor or current.data):
        return Part(current.data, current.last.cursor(), current.cut)
    # The container was restarted, or its log rotated, or this is the first look.
    before = _read(log, known, previous=True)
    if before.data:
        current = _read(log, before.last, previous=False)
    unended = before.data[-1:] not in (b"", b"\n") and current.data and not current.joins
    data = before.data + b"\n" * bool(unended) + current.data
    lost = bool(cursor and data and not before.joins)
    return Part(data, current.last.cursor(), lost or before.cut or current.cut)


def _read(log: Log, known: _Line, *, previous: bool) -> _Read:
    since = datetime.fromisoformat(known.stamp.decode()) - _DISORDER if known.stamp else None
    data, line, last, joins, cut = bytearray(), _Line(), known, False, False
    # It is refused while the container has not started, or if there is no previous one.
    with suppress(Refused):
        for stamped in log(since, previous):
            # The kubelet reports its own troubles in the body, with no time.
            if not (found := _STAMP.match(stamped)):
                continue
            stamp, text = found[1], stamped[found.end() :]
            line = _Line(stamp, line.repeat + 1 if stamp == line.stamp else 1, len(text))
            if not joins and line[:2] == known[:2]:
                data, last, joins, cut = bytearray(text[known.length :]), line, True, False
            elif joins or stamp > known.stamp:
                data += text
                last = line
            if (excess := len(data) - LONGEST_PART) > 0:
                del data[: data.find(b"\n", excess - 1, -1) + 1 or excess]
                cut = True
    return _Read(bytes(data), last, joins, cut)
