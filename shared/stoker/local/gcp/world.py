"""What every part of the simulated cloud shares: time, delays, faults and identifiers."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from stoker.local.gcp.logs import Logs
from stoker.local.scenario import Delays, Faults
from stoker.local.timeline import Timeline

_WITHOUT_ZONE_A = ("us-east1", "europe-west1")


@dataclass
class World:
    timeline: Timeline
    delays: Delays
    faults: Faults
    seed: int
    logs: Logs = field(default_factory=Logs)
    _serial: Iterator[int] = field(default_factory=itertools.count)

    def new_id(self) -> str:
        """64 hexadecimal digits, the same in every run with this seed."""
        return digest(self.seed, next(self._serial))

    def new_number(self) -> str:
        return str(int(self.new_id()[:15], 16))

    def new_operation_name(self) -> str:
        return f"operation-{int(self.timeline.now().timestamp() * 1000)}-{self.new_id()[:8]}"

    def timestamp(self) -> str:
        return rfc3339(self.timeline.now())


def digest(*parts: object) -> str:
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def is_location(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+-[a-z]+\d+(-[a-z0-9]+)?", text))


def region_of(location: str) -> str:
    return "-".join(location.split("-")[:2])


def default_zones(location: str) -> list[str]:
    """A regional cluster spreads over three zones unless it is told otherwise."""
    if location != region_of(location):
        return [location]
    return [f"{location}-{zone}" for zone in ("bcd" if location in _WITHOUT_ZONE_A else "abc")]
