"""Stops a preemptible job when one of a higher priority has asked for its capacity."""

from stoker.engine.cloud import Cloud
from stoker.engine.results import Fail
from stoker.model.job import Cause, Job, Phase


def giving_way(job: Job, cloud: Cloud) -> Fail | None:
    """The demand stands in the waiter's place in the queue, and so lapses if the waiter goes."""
    placement = job.placement
    if not (job.preemptible and placement.market and placement.targets):
        return None
    market = cloud.market(placement.market).market
    if (other := market.displacer(job.id)) is None:
        return None
    alike = placement.likeness and market.waiters[other].likeness == placement.likeness
    if alike and job.phase is Phase.PROVISIONING:
        # It is building the very pools that the other job needs.
        return None
    reason = f"gave way to job {other}, which has a higher priority"
    return Fail(reason, Cause.PREEMPTION, gave_way_to=other)
