"""A record of which function made which call, as Cloud Audit Logs would keep it."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

_CALLER = re.compile(r"\bstoker-function/([a-z]+)")


class Call(NamedTuple):
    function: str
    """Empty for a caller that is no function, such as the command line."""
    permission: str
    """The IAM permission that the real service checks, such as `compute.reservations.get`."""
    resource: str
    """The topic, queue or bucket's short name where access is granted on one; else empty."""


class Audit:
    def __init__(self) -> None:
        self.calls: Counter[Call] = Counter()
        self.listeners: list[Callable[[Call], None]] = []

    def record(self, client: str, permission: str, resource: str = "") -> None:
        """`client` is the caller's `user-agent` and `x-goog-api-client` headers, joined."""
        caller = _CALLER.search(client)
        call = Call(caller[1] if caller else "", permission, resource)
        self.calls[call] += 1
        for listener in self.listeners:
            listener(call)
