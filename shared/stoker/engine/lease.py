"""The right to act on one job for a short while, and the only way to write its record."""

import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Self

from stoker.cloud.clients import CALL_SECONDS
from stoker.cloud.errors import OutOfTime, Unavailable
from stoker.engine.documents import STORE_SECONDS, Conflict, Write
from stoker.engine.runtime import Runtime
from stoker.engine.store import Stored
from stoker.model.job import Job, Lease

LEASE = timedelta(seconds=120)
_ONE_MORE_CALL = timedelta(seconds=CALL_SECONDS + STORE_SECONDS)
_WRITE_TRIES = 5


class LeaseLost(Exception):
    """Another invocation has the job now, and this one may write nothing more."""


class Contended(Exception):
    """A shared document changed first, so the job's record was not written either."""


class Holding:
    def __init__(self, runtime: Runtime, stored: Stored) -> None:
        self._runtime, self._snapshot = runtime, stored.snapshot
        self.job = stored.job
        self.holder = uuid.uuid4().hex[:16]
        self.until = runtime.clock.now() + LEASE
        self._writes = 0
        self._in_doubt = False

    @classmethod
    def take(cls, runtime: Runtime, stored: Stored) -> Self | None:
        """None if someone else holds it, or got there first."""
        if stored.job.lease and stored.job.lease.until > runtime.clock.now():
            return None
        holding = cls(runtime, stored)
        holding.job.lease = Lease(holder=holding.holder, until=holding.until)
        try:
            holding.save()
        except LeaseLost:
            return None
        return holding

    def check_time(self) -> None:
        if self._runtime.clock.now() + _ONE_MORE_CALL > self.until:
            raise OutOfTime

    def save(self, *also: Write) -> None:
        """Writes the record as it stands and keeps the lease. A cancel or a limit may appear."""
        self._write(lambda: self.job, also)

    def transfer(self, *also: Write) -> None:
        """Saves a change that is true only if `also` is written too.

        Contended means that nothing was written, as when a cancel has come in. After any other
        error nobody can tell, so this holder writes no more, and the next one reads what stands.
        """
        cancelled_at = self.job.cancelled_at

        def unless_cancelled() -> Job:
            if self.job.cancelled_at != cancelled_at:
                raise Contended
            return self.job

        self._in_doubt = True
        try:
            self._write(unless_cancelled, also)
        except Contended:
            self._in_doubt = False
            raise
        self._in_doubt = False

    def finish(self, settle: Callable[[Job], None]) -> Job:
        """Writes the result and gives the lease up. `settle` runs again if a cancel comes."""
        if self._in_doubt:
            raise Unavailable(f"a hand-over by job {self.job.id} may or may not have been written")

        def settled() -> Job:
            # Several times faster than a deep copy.
            job = Job.model_validate(self.job.model_dump())
            settle(job)
            job.lease = None
            return job

        return self._write(settled, ())

    def _write(self, draft: Callable[[], Job], also: tuple[Write, ...]) -> Job:
        store = self._runtime.store
        # One name for all tries, so that an early one that lands late is still known as ours.
        self._writes += 1
        for _ in range(_WRITE_TRIES):
            job = draft()
            job.writer = f"{self.holder}/{self._writes}"
            try:
                self._snapshot = store.replace(job, self._snapshot, *also)
            except (Conflict, Unavailable) as error:
                if self._landed(job, contended=bool(also) and isinstance(error, Conflict)):
                    return job
            else:
                return job
        raise Unavailable(f"the record of job {self.job.id} could not be written")

    def _landed(self, sent: Job, *, contended: bool) -> bool:
        """Reads the record after a failed write, which may have been applied all the same."""
        current = self._runtime.store.load(sent.id)
        if current is None:
            raise LeaseLost
        untouched = current.job.version == self._snapshot.fields["version"]
        landed = current.job.writer == sent.writer
        ours = current.job.lease is not None and current.job.lease.holder == self.holder
        if not (landed or ours or untouched):
            raise LeaseLost
        self._snapshot = current.snapshot
        self.job.take_over(current.job)
        if untouched and contended:
            raise Contended
        return landed
