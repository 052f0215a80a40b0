"""Has warm pools and preemptible jobs give way to a job that is short of capacity."""

from collections.abc import Mapping

from stoker.model.job import Job, Phase
from stoker.model.market import Market, Waiter
from stoker.plan.displacement import Displacement, displacement
from stoker.plan.parts import Demand
from stoker.plan.placement import Offer, Others


def has_machines(holder: Job) -> bool:
    """Then they are surely in the reservation's count of those in use."""
    running = (Phase.VALIDATING, Phase.SUBMITTING, Phase.RUNNING)
    return holder.phase in running or bool(holder.offers) or _debugging(holder)


def who_must_go(
    me: Waiter,
    demand: Demand,
    offers: list[Offer],
    others: Others,
    market: Market,
    holders: Mapping[str, Job],
) -> Displacement | None:
    """Those that are going anyway cost nothing, and idle pools less than a running job."""

    def cost(id: str) -> tuple[bool, int, bool, float]:
        holder = holders[id]
        unlike = holder.placement.likeness != me.likeness
        return not holder.warm, market.yielding[id], unlike, -holder.phase_since.timestamp()

    leaving = [id for id, holder in holders.items() if _leaving(holder)]
    yielding = [
        id
        for id, priority in market.yielding.items()
        if id in holders and id not in leaving and _yields(holders[id], priority, me)
    ]
    return displacement(demand, offers, others, leaving + sorted(yielding, key=cost), leaving)


def _yields(holder: Job, priority: int, to: Waiter) -> bool:
    if holder.warm:
        # Backfill is for capacity that nobody wants, and these are kept for their owner's next job.
        return not to.preemptible or to.priority >= priority
    return to.priority > priority


def _leaving(holder: Job) -> bool:
    ending = holder.ending
    return bool(ending and not (ending.keeps_claim or holder.offers or _debugging(holder)))


def _debugging(holder: Job) -> bool:
    return bool(holder.ending and holder.ending.holding and holder.waiting and holder.waiting.until)
