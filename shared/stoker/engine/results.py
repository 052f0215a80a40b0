"""What a stage can conclude."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from stoker.model.job import Cause


@dataclass(frozen=True)
class Advance:
    pass


@dataclass(frozen=True)
class Wait:
    reason: str
    """Reads on from "waiting for"."""
    step: str = ""
    """Polling quickens again when this changes."""
    deadline: datetime | None = None
    """Gives up then, with `cause`. Without one, only the job's limits end the wait."""
    cause: Cause = Cause.INFRASTRUCTURE
    look_at: datetime | None = None
    """In place of the next poll, when it is known that nothing will change before."""
    not_after: datetime | None = None
    """The next poll comes no later."""
    suspects: Sequence[str] = ()
    run_has_ended: bool = False
    """Only the verdict on the workload is awaited."""


@dataclass(frozen=True)
class Fail:
    reason: str
    cause: Cause
    suspects: Sequence[str] = ()
    """The pools at fault, if they are known."""
    blameless: bool = False
    """Nothing is wrong with the machines, so another attempt keeps them all."""
    final: bool = False
    """No retry, whatever is left of the budget."""
    gave_way_to: str | None = None
    """The job for which a preemptible one is stopped."""


Result = Advance | Wait | Fail
