"""What a reservation, present or future, has to offer a job."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from stoker.catalog.tpus import GENERATIONS
from stoker.cloud.errors import NotFound
from stoker.cloud.kind import moment
from stoker.cloud.session import ONCE, Session
from stoker.model.addresses import last_part
from stoker.model.capacity import ANY, ReservationPath
from stoker.plan.parts import Demand
from stoker.plan.placement import Offer

_LOST = {"FAILED": "has failed", "DECLINED": "was declined", "CANCELLED": "was cancelled"}
_DELIVERING = ("PROVISIONING", "FULFILLED", "FAILED_PARTIALLY_FULFILLED")
_UNDECIDED = {
    "DRAFTING": "is a draft that must still be submitted",
    "PENDING_APPROVAL": "awaits Google's approval",
    "PENDING_AMENDMENT_APPROVAL": "awaits Google's approval of an amendment",
}


@dataclass(frozen=True)
class Size:
    machines: int
    since: datetime | None


@dataclass(frozen=True)
class Offers:
    offers: list[Offer]
    growing: bool = False
    """More is still being delivered."""
    ends: Mapping[str, datetime] = field(default_factory=dict)
    """By name, when each reservation that has an end is deleted, along with its machines."""
    sizes: Mapping[str, Size] = field(default_factory=dict)
    """By name, of each whole reservation."""


@dataclass(frozen=True)
class NotYet:
    reason: str
    starts: datetime | None = None
    certain: bool = True
    """False while Google may still decline it or move its start."""


class Unusable(Exception):
    """No wait will help."""


def look(session: Session, demand: Demand) -> Offers | NotYet:
    return _Reservations(session, demand).look()


def machines_in(session: Session, path: str, per_machine: int) -> int:
    """Given `projects/OWNER/zones/ZONE/reservations/NAME`."""
    project, zone, name = path.split("/")[1::2]
    with session.call():
        reservations = session.clients.compute("Reservations")
        found = reservations.get(project=project, zone=zone, reservation=name, **ONCE)
    return _counts(found, per_machine)[0]


class _Reservations:
    def __init__(self, session: Session, demand: Demand) -> None:
        self._session, self._demand = session, demand
        self._where = f"zone {demand.zone} of project {demand.owner}"

    def look(self) -> Offers | NotYet:
        name = self._demand.reservation.name
        if name == ANY:
            return self._any()
        if self._demand.future:
            future = self._get("FutureReservations", future_reservation=name)
            if future is None:
                raise Unusable(
                    f"capacity.future_reservation: there is no {name} in {self._where}; "
                    "check the name, the zone and the owner"
                )
            return self._future(future)
        if reservation := self._get("Reservations", reservation=name):
            return self._present(reservation)
        for future in self._list("FutureReservations"):
            if name == (future.reservation_name or future.name):
                return self._future(future)
        raise Unusable(
            f"capacity.reservation: there is no {name} in {self._where}; check the name and the "
            "zone, and write a shared one as projects/OWNER/reservations/NAME"
        )

    def _any(self) -> Offers | NotYet:
        matching = [
            reservation
            for reservation in self._list("Reservations")
            if not reservation.specific_reservation_required and not self._mismatch(reservation)
        ]
        if not matching:
            raise Unusable(
                "capacity.reservation: no reservation of the job's machine type "
                f"in {self._where} is consumed automatically, as `any` needs; name one"
            )
        return self._combined([self._present(reservation) for reservation in matching])

    def _future(self, future: Any) -> Offers | NotYet:
        status, subject = future.status.procurement_status, f"future reservation {future.name}"
        if status in _LOST:
            raise Unusable(f"capacity: {subject} {_LOST[status]}; request another")
        self._check(future, future.specific_sku_properties, subject)
        starts = datetime.fromisoformat(start) if (start := future.time_window.start_time) else None
        if status not in _DELIVERING:
            wanted, ordered = self._demand.shape.nodes, future.specific_sku_properties.total_count
            if 0 < ordered < wanted:
                raise Unusable(f"num_nodes: {subject} has only {ordered} nodes; ask for fewer")
            state = _UNDECIDED.get(status, f"is {status.lower()}")
            return NotYet(f"{subject}, which {state}", starts, status not in _UNDECIDED)
        delivered = [
            self._get("Reservations", reservation=last_part(url))
            for url in future.status.auto_created_reservations
        ]
        found = [self._present(reservation) for reservation in delivered if reservation]
        if status == "PROVISIONING":
            found.append(NotYet(f"{subject}, which Google is delivering", starts))
        if not found:
            raise Unusable(f"capacity: {subject} has no reservation left; request another")
        return self._combined(found)

    def _combined(self, found: list[Offers | NotYet]) -> Offers | NotYet:
        there = [each for each in found if isinstance(each, Offers)]
        offers = [offer for each in there for offer in each.offers]
        pending = [each for each in found if isinstance(each, NotYet)]
        ends = {name: at for each in there for name, at in each.ends.items()}
        sizes = {name: size for each in there for name, size in each.sizes.items()}
        return Offers(offers, bool(pending), ends, sizes) if offers or not pending else pending[0]

    def _present(self, reservation: Any) -> Offers | NotYet:
        demand, subject = self._demand, f"reservation {reservation.name}"
        self._check(reservation, reservation.specific_reservation, subject)
        if reservation.status in ("DELETING", "INVALID"):
            raise Unusable(f"capacity: {subject} is {reservation.status.lower()}; name another")
        if reservation.status == "CREATING":
            return NotYet(f"{subject}, which is being created")
        path = ReservationPath(reservation.name, demand.owner)
        automatic = not reservation.specific_reservation_required
        end = reservation.delete_at_time
        ends = {reservation.name: datetime.fromisoformat(end)} if end else {}
        size, in_use = _counts(reservation, demand.shape.machine.accelerators)
        sizes = {reservation.name: Size(size, moment(reservation.creation_timestamp))}
        wants_parts = demand.reservation.block or demand.whole_sub_blocks
        if wants_parts and not automatic and (parts := list(self._parts(path))):
            return Offers(parts, ends=ends, sizes=sizes)
        if demand.reservation.block and automatic:
            raise Unusable(f"capacity: {subject} cannot be targeted by block; name it alone")
        return Offers([Offer(path, size, in_use, automatic=automatic)], ends=ends, sizes=sizes)

    def _parts(self, path: ReservationPath) -> Iterator[Offer]:
        asked = self._demand.reservation
        blocks = self._list("ReservationBlocks", reservation=path.name)
        for block in _named(blocks, asked.block, f"reservation {path.name}", "block"):
            in_block = replace(path, block=block.name)
            if not (asked.sub_block or self._demand.whole_sub_blocks):
                yield Offer(in_block, block.count, block.in_use_count, _unready(block))
                continue
            parent = f"reservations/{path.name}/reservationBlocks/{block.name}"
            listed = self._list("ReservationSubBlocks", parent_name=parent)
            for sub in _named(listed, asked.sub_block, f"block {block.name}", "sub-block"):
                flaw = _unready(block) or _unready(sub) or self._degraded(sub)
                yield Offer(
                    replace(in_block, sub_block=sub.name), sub.count, sub.in_use_count, flaw
                )

    def _degraded(self, sub: Any) -> str | None:
        """One that the request names may still serve, if enough of it is healthy."""
        health = sub.health_info
        if health.health_status != "DEGRADED":
            return None
        enough = health.healthy_host_count - sub.in_use_count >= self._demand.shape.nodes
        if self._demand.reservation.sub_block and enough and not health.degraded_infra_count:
            return None
        return f"is degraded ({health.healthy_host_count} of {sub.count} hosts healthy)"

    def _check(self, reservation: Any, specific: Any, subject: str) -> None:
        if mismatch := self._mismatch(reservation, specific):
            raise Unusable(f"compute_type: {subject} {mismatch}; change one of them")
        demand = self._demand
        if demand.owner != demand.project and reservation.share_settings.share_type in (
            "",
            "LOCAL",
        ):
            raise Unusable(f"capacity: {subject} is not shared; share it with {demand.project}")

    def _mismatch(self, reservation: Any, specific: Any = None) -> str | None:
        machine = self._demand.shape.machine
        specific = reservation.specific_reservation if specific is None else specific
        properties = specific.instance_properties
        if reservation.aggregate_reservation:
            family = reservation.aggregate_reservation.vm_family.removeprefix(
                "VM_FAMILY_CLOUD_TPU_"
            )
            ours = machine.family in GENERATIONS and family == GENERATIONS[machine.family].vm_family
            return (
                None if ours else f"holds TPUs of the family {family}, not {machine.machine_type}"
            )
        if properties.machine_type and last_part(properties.machine_type) != machine.machine_type:
            return f"holds {last_part(properties.machine_type)}, not {machine.machine_type}"
        for held in properties.guest_accelerators:
            theirs = held.accelerator_count, last_part(held.accelerator_type)
            if machine.wiring != "tpu" and theirs != (
                machine.accelerators,
                machine.accelerator_type,
            ):
                return (
                    f"has guestAccelerators {theirs[0]} x {theirs[1]}, "
                    f"not {machine.accelerators} x {machine.accelerator_type}"
                )
        return None

    def _get(self, collection: str, **which: str) -> Any:
        try:
            with self._session.call():
                return self._session.clients.compute(collection).get(**self._zone, **which, **ONCE)
        except NotFound:
            return None

    def _list(self, collection: str, **within: str) -> list[Any]:
        with self._session.call():
            return list(
                self._session.clients.compute(collection).list(**self._zone, **within, **ONCE)
            )

    @property
    def _zone(self) -> dict[str, str]:
        return {"project": self._demand.owner, "zone": self._demand.zone}


def _named(parts: list[Any], name: str | None, whole: str, what: str) -> list[Any]:
    found = [part for part in parts if name in (None, part.name)]
    if name and not found:
        names = ", ".join(part.name for part in parts[:10]) or "none"
        raise Unusable(f"capacity.reservation: {whole} has no {what} {name}; it has {names}")
    return found


def _counts(reservation: Any, chips: int) -> tuple[int, int]:
    """Its machines, and those in use. A TPU reservation counts chips."""
    if aggregate := reservation.aggregate_reservation:
        reserved, in_use = _chips(aggregate.reserved_resources), _chips(aggregate.in_use_resources)
        return reserved // chips, -(-in_use // chips)
    specific = reservation.specific_reservation
    return specific.count, specific.in_use_count


def _chips(resources: Any) -> int:
    return sum(each.accelerator.accelerator_count for each in resources)


def _unready(part: Any) -> str | None:
    return None if part.status in ("READY", "") else f"is {part.status.lower()}"
