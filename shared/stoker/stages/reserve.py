"""Checks the live surroundings, waits for the reservation, and claims the job's share of it."""

from datetime import datetime, timedelta

from stoker.cloud.reservations import NotYet, Offers, Unusable
from stoker.engine.cloud import Cloud
from stoker.engine.results import Advance, Fail, Result, Wait
from stoker.engine.runner import Stage
from stoker.engine.store import StoredMarket
from stoker.model.capacity import ReservationPath
from stoker.model.durations import format_duration
from stoker.model.job import Cause, Job, Phase, Tier
from stoker.model.market import Waiter
from stoker.plan.parts import Demand, Plan
from stoker.plan.placement import Choice, Others, choose
from stoker.stages._building import build
from stoker.stages._preflight import preflight
from stoker.stages._relocation import relocate
from stoker.stages._tenancy import departing_owner

HEAD_START = timedelta(minutes=30)
"""The cluster and its add-ons are built this long before a future reservation begins."""
END_MARGIN = timedelta(minutes=40)
"""Google may begin to take the machines back half an hour before a reservation ends."""
_UNDECIDED_PAUSE = timedelta(hours=1)
_HAS_MACHINES = (Phase.VALIDATING, Phase.SUBMITTING, Phase.RUNNING)


def reserve(job: Job, plan: Plan, cloud: Cloud) -> Result:
    placement = job.placement
    if placement.resume_at and cloud.now() < placement.resume_at:
        last = job.waiting.reason if job.waiting else f"capacity ({job.history[-2].note})"
        return Wait(last, "pause", look_at=placement.resume_at)

    if plan.survey and (owner := departing_owner(job, cloud)):
        return Wait(f"job {owner} to finish deleting the cluster", "cluster")
    surveyed_before = placement.site is not None
    if plan.survey and not surveyed_before:
        plan = _survey(cloud)
    if unfit := preflight(job, plan, cloud):
        return _drop_option(job, unfit, cloud) if isinstance(unfit, Fail) else unfit
    # A job that holds its claim already must not count its own nodes against itself.
    if plan.demand and placement.targets is None:
        try:
            waiting = _claim(job, plan, plan.demand, cloud)
        except Unusable as error:
            return _drop_option(job, Fail(str(error), Cause.SETUP), cloud)
        if waiting:
            return waiting
    if plan.demand and placement.vacated:
        relocate(job, plan.demand, cloud)
    if plan.survey and surveyed_before:
        # The cluster may have changed during the wait.
        _survey(cloud)
    return Advance()


def _survey(cloud: Cloud) -> Plan:
    cloud.survey()
    return cloud.plan()


def _claim(job: Job, plan: Plan, demand: Demand, cloud: Cloud) -> Result | None:
    # Read before the reservation, so that a holder counted as built is in its in-use count.
    stored = cloud.market(demand.market)
    market, me = stored.market, Waiter(priority=plan.priority, since=job.created_at, wants=[])
    market.leave(job.id)
    counted = [] if demand.whole_sub_blocks else map(cloud.other_job, market.holders)
    built = [other.id for other in counted if other and other.phase in _HAS_MACHINES]
    others = Others(dict(market.holders), built, market.ahead_of(job.id, me))

    found = cloud.reservation(demand)
    if isinstance(found, NotYet):
        return _other_option(job, found.reason, cloud) or _await_start(job, plan, found, cloud)
    choice = choose(demand, found.offers, others, job.placement.avoid)
    if isinstance(choice, Choice):
        job.placement.stop_at = _stop_at(job, choice, found, cloud.now())
        market.holders[job.id] = choice.claims
        _commit(job, stored, choice.targets, cloud)
        cloud.wake(market.queue()[:1])
        return None
    if choice.for_ever and not found.growing:
        raise Unusable(choice.reason)
    reason = "the rest of the reservation to be delivered" if choice.for_ever else choice.reason
    if elsewhere := _other_option(job, reason, cloud):
        return elsewhere
    if choice.wants:
        market.join(job.id, me.model_copy(update={"wants": choice.wants}))
    if stored.changed:
        _commit(job, stored, None, cloud)
    return Wait(reason, "capacity")


def _stop_at(job: Job, choice: Choice, found: Offers, now: datetime) -> datetime | None:
    names = {ReservationPath.parse(claim.reservation).name for claim in choice.claims}
    ends = min((found.ends[name] for name in names if name in found.ends), default=None)
    if ends is None:
        return None
    stop_at = ends - END_MARGIN - timedelta(seconds=job.parsed_request().workload.grace_period)
    if stop_at <= now:
        raise Unusable(f"capacity: the reservation ends at {_when(ends)}, too soon; name another")
    if stop_at < now + timedelta(seconds=job.run_seconds_left):
        job.note(f"the reservation ends at {_when(ends)}, so the job stops by {_when(stop_at)}")
    return stop_at


def _commit(job: Job, market: StoredMarket, targets: list[str] | None, cloud: Cloud) -> None:
    job.placement.market, job.placement.targets = market.key, targets
    try:
        cloud.save(market)
    except Exception:
        # Whether the claim stands is for the next read to find out.
        job.placement.targets = None
        raise


def _await_start(job: Job, plan: Plan, pending: NotYet, cloud: Cloud) -> Result:
    now, starts = cloud.now(), pending.starts
    if starts is None or starts <= now:
        return Wait(pending.reason, "delivery")
    reason = f"{pending.reason} and starts at {_when(starts)}"
    if pending.certain and starts >= job.wait_deadline:
        limit, needed = job.wait_seconds, (starts - now).total_seconds()
        late = f"limits.wait ({format_duration(limit)}) would run out while waiting for {reason}"
        return Fail(f"{late}; raise it above {format_duration(needed)}", Cause.LIMIT)
    if not pending.certain:
        return Wait(reason, "approval", look_at=min(starts, now + _UNDECIDED_PAUSE))
    if now < starts - HEAD_START:
        return Wait(reason, "start", look_at=starts - HEAD_START)

    built = build(job, [each for each in plan.resources if each.tier is not Tier.MACHINES], cloud)
    if isinstance(built, Fail):
        return built
    if built.waiting:
        return Wait(f"{reason}; meanwhile building {built.reason}", "build", not_after=starts)
    return Wait(reason, "start", look_at=starts)


def _other_option(job: Job, reason: str, cloud: Cloud) -> Result | None:
    """With several capacity options the job waits on none of them, and tries the next."""
    if len(job.placement.options) == 1:
        return None
    return _move_on(job, f"capacity (option {job.placement.option + 1}: {reason})", cloud)


def _drop_option(job: Job, failure: Fail, cloud: Cloud) -> Result:
    placement = job.placement
    if len(placement.options) == 1:
        return failure
    job.note(f"capacity option {placement.option + 1} was dropped: {failure.reason}")
    placement.options.remove(placement.option)
    return _move_on(job, f"capacity (option {placement.option + 1}: {failure.reason})", cloud)


def _move_on(job: Job, reason: str, cloud: Cloud) -> Result:
    if job.live() or job.placement.market:
        return Fail(reason, Cause.CAPACITY)
    job.placement.next_option(cloud.now(), asked=False)
    job.placement.site = None
    return Wait(reason, "options", look_at=job.placement.resume_at or cloud.now())


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}"


stage = Stage(Phase.RESERVING, reserve)
