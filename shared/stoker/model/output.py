"""The copy of a workload's output in the bucket: its layout, and how far it has got.

Each member's output is a stream of numbered parts. A part is written once and never changes, and
says where in the member's log it ends, so no crash or repeated event loses or doubles a line.
"""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, NamedTuple, Self
from urllib.parse import quote, unquote

from pydantic import Field

from stoker.model.document import Document
from stoker.model.fields import Section, matching
from stoker.model.identity import JOB_ID, short_hash
from stoker.model.record import Record

LONGEST_PART = 16 * 2**20
MOST_MEMBERS = 72
"""So many members are copied unasked, from the first on."""
EVERYONE = "*"
FOLLOWED_FOR = timedelta(seconds=90)
_MOST_FOLLOWERS = 16


@dataclass(frozen=True)
class Part:
    """What a member has printed since a cursor. It may end in the middle of a line."""

    data: bytes
    cursor: str
    """Where it ends, in the driver's own terms. Empty is the start."""
    gap: bool = False
    """Something that came before it could no longer be read."""

    def stored(self) -> bytes:
        return json.dumps({"cursor": self.cursor, "gap": self.gap}).encode() + b"\n" + self.data

    @classmethod
    def read(cls, stored: bytes) -> Self:
        first, _, data = stored.partition(b"\n")
        heading = json.loads(first)
        return cls(data, heading["cursor"], heading["gap"])


class Source(NamedTuple):
    """A pod that is made again keeps its name, and is another source."""

    member: str
    node: str
    tag: str

    def folder(self, attempt: int) -> str:
        return parts_folder(attempt) + "@".join(quote(each, safe="") for each in self) + "/"

    def part(self, attempt: int, number: int) -> str:
        return f"{self.folder(attempt)}{number:06}"

    @classmethod
    def of(cls, folder: str) -> Self:
        return cls(*map(unquote, folder.rstrip("/").rpartition("/")[2].split("@")))


def parts_folder(attempt: int) -> str:
    return f"attempt-{attempt}/parts/"


class Stream(Record):
    member: str
    node: str
    parts: int = 0
    cursor: str = ""
    ended: bool = False
    complete: bool = False
    """It was read after its member had ended, so nothing is lost when the member goes."""
    gone: bool = False

    def source(self, member_id: str) -> Source:
        return Source(self.member, self.node, short_hash(f"{member_id}@{self.node}", 6))


class Copies(Record):
    streams: dict[str, Stream] = {}
    """By the member's id."""
    looked_at: datetime | None = None
    turn: int = 0
    """Counts through the members that nobody follows."""
    turn_at: datetime | None = None
    stale: bool = False
    """A member has gone, so another may have taken its place."""


class Follower(Record):
    members: list[str]
    since: datetime

    @property
    def until(self) -> datetime:
        return self.since + FOLLOWED_FOR


def with_follower(followers: list[Follower], members: list[str], now: datetime) -> list[Follower]:
    others = [each for each in followers if each.until > now and each.members != members]
    return [*others, Follower(members=members, since=now)][-_MOST_FOLLOWERS:]


class Follow(Section):
    """A message on `job-requests`: someone is reading these members' output now."""

    follow: Annotated[str, matching(JOB_ID.pattern, "a job's id")]
    members: Annotated[
        list[Annotated[str, Field(max_length=253)]], Field(max_length=MOST_MEMBERS)
    ] = []
    """Names of pods or nodes, or *. The first pod is always read."""


def is_follow(document: Document) -> bool:
    return isinstance(document.value, dict) and "follow" in document.value
