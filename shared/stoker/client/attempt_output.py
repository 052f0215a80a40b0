"""One attempt's output, read from the bucket. Nothing is given out twice."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from stoker.cloud.evidence import Evidence
from stoker.model.job import WORKLOAD, Run
from stoker.model.output import EVERYONE, Part, Source, parts_folder

_PARTS_AT_ONCE = 16
_SLURMS_FIRST = "batch"


@dataclass(frozen=True)
class Selection:
    """With nothing chosen, one member stands for the job."""

    pods: Sequence[str] = ()
    nodes: Sequence[str] = ()
    everything: bool = False
    first_pod: bool = False
    """Even if another one failed."""
    attempt: int | None = None
    tail: int | None = None
    """Begin with the last so many lines of each member."""

    @property
    def members(self) -> list[str]:
        return [EVERYONE] if self.everything else sorted({*self.pods, *self.nodes})

    def names(self, member: str, node: str) -> bool:
        return self.everything or member in self.pods or node in self.nodes


@dataclass(frozen=True)
class Lines:
    attempt: int
    run: str
    """The workload, or a probe."""
    member: str
    node: str
    """Empty if it is not known."""
    lines: Sequence[str] = ()
    after_gap: bool = False
    among_others: bool = False

    @property
    def file(self) -> str:
        return f"attempt-{self.attempt}/{self.run}/{self.member}.log"


class AttemptOutput:
    def __init__(self, evidence: Evidence, attempt: int, selection: Selection) -> None:
        self._evidence, self._attempt, self._selection = evidence, attempt, selection
        self._parts_read: dict[Source, int] = {}
        self._files_read: set[str] = set()
        self._unended: dict[Source, bytes] = {}
        self.stands_for_all: str | None = None
        self._tail = selection.tail
        self.known: dict[tuple[str, str], None] = {}
        """Each member and its node, chosen or not."""

    def from_bucket(self, run: Run | None, *, to_the_end: bool) -> Iterator[Lines]:
        """`to_the_end`: no more is awaited, so unended lines and whole-log files count too."""
        folders = self._evidence.folders(parts_folder(self._attempt))
        sources = sorted(map(Source.of, folders), key=lambda source: _in_order(source.member))
        copied = {source.member for source in sources}
        # A probe has only a file, and so has a job from before there were parts.
        files = [
            file
            for file in self._files()
            if file.run != WORKLOAD or (to_the_end and file.member not in copied)
        ]
        self._note(
            run, [*((s.member, s.node) for s in sources), *((f.member, f.node) for f in files)]
        )
        if to_the_end:
            self._choose_one(run, [*copied, *(f.member for f in files if f.run == WORKLOAD)])
        sources = [source for source in sources if self._chosen(source.member, source.node)]
        files = self._chosen_files(files, alone=to_the_end and not sources)
        members = dict.fromkeys(source.member for source in sources)
        several = len(members) + len(files) > 1
        for member in members:
            parts = self._unread([source for source in sources if source.member == member])
            for lines in (
                self._read(parts, to_the_end)
                if self._tail is None
                else self._last(parts, to_the_end)
            ):
                yield replace(lines, among_others=several)
        for file in files:
            yield replace(self._read_file(file), among_others=several)
        self._tail = None

    def from_record(self, run: Run) -> Iterator[Lines]:
        """The parts that the record has counted since. This lists nothing, so it is cheap."""
        self._note(run, [])
        streams = {stream.source(id): stream for id, stream in run.output.streams.items()}
        for source, stream in streams.items():
            if self._chosen(source.member, source.node):
                numbers = range(self._parts_read.get(source, 0) + 1, stream.parts + 1)
                yield from self._read({source: numbers}, stream.gone)

    def _note(self, run: Run | None, members: Sequence[tuple[str, str]]) -> None:
        streams = run.output.streams if run else {}
        self.known |= dict.fromkeys([*members, *((s.member, s.node) for s in streams.values())])
        if run and self._selection.first_pod and not self.stands_for_all:
            # Once the first pod has been deleted, the record's lead is the next one.
            first = min(
                [run.lead_name, *(s.member for s in streams.values() if s.gone)], key=_in_order
            )
            if any(stream.parts for stream in streams.values() if stream.member == first):
                self.stands_for_all = first

    def _choose_one(self, run: Run | None, members: Sequence[str]) -> None:
        failed = run.first_failure.member if run and run.first_failure else None
        best = failed if failed in members and not self._selection.first_pod else None
        first = min(members, key=_in_order, default=None)
        self.stands_for_all = self.stands_for_all or best or first

    def _chosen(self, member: str, node: str) -> bool:
        if self._selection.members:
            return self._selection.names(member, node)
        return member == self.stands_for_all

    def _files(self) -> list[Lines]:
        folder = f"attempt-{self._attempt}/"
        runs = set(self._evidence.folders(folder)) - {parts_folder(self._attempt)}
        places = [
            name.removeprefix(folder).removesuffix(".log").rpartition("/")
            for run in sorted(runs, key=lambda run: (f"/{WORKLOAD}/" not in run, _in_order(run)))
            for name in sorted(self._evidence.names(run), key=_in_order)
            if name.endswith(".log")
        ]
        return [Lines(self._attempt, run, member, "") for run, _, member in places]

    def _chosen_files(self, files: Sequence[Lines], *, alone: bool) -> list[Lines]:
        """A probe's log stands in when the workload has none, as after a failed probe."""
        # Off Kubernetes a member is its node.
        wanted = [file for file in files if self._chosen(file.member, file.member)]
        if not self._selection.everything:
            probes = wanted if self._selection.members else files
            wanted = [file for file in wanted if file.run == WORKLOAD] or [*probes[:1]] * alone
        return [file for file in wanted if file.file not in self._files_read]

    def _read_file(self, file: Lines) -> Lines:
        lines = self._evidence.read(file.file).removesuffix("\n").split("\n")
        self._files_read.add(file.file)
        return replace(file, lines=deque(lines, self._tail))

    def _unread(self, sources: Sequence[Source]) -> dict[Source, Sequence[int]]:
        """Of one member, whose sources follow one another."""
        listed = {source: self._evidence.files(source.folder(self._attempt)) for source in sources}
        return {
            source: sorted(
                number
                for name in listed[source]
                if (number := int(name.rpartition("/")[2])) > self._parts_read.get(source, 0)
            )
            for source in sorted(filter(listed.get, sources), key=lambda s: min(listed[s].values()))
        }

    def _read(self, parts: Mapping[Source, Sequence[int]], to_the_end: bool) -> Iterator[Lines]:
        for source, numbers in parts.items():
            for start in range(0, len(numbers), _PARTS_AT_ONCE):
                some = numbers[start : start + _PARTS_AT_ONCE]
                for number, part in zip(some, self._fetch(source, some), strict=True):
                    yield self._lines(source, number, part)
            if to_the_end:
                yield from self._rest(source)

    def _last(self, parts: Mapping[Source, Sequence[int]], to_the_end: bool) -> Iterator[Lines]:
        """Reads backwards, and no further than it must."""
        assert self._tail is not None
        queue = [(source, number) for source, numbers in parts.items() for number in numbers]
        fetched: list[tuple[Source, int, Part]] = []
        line_ends = 0
        while queue and line_ends <= self._tail:
            source, number = queue.pop()
            [part] = self._fetch(source, [number])
            fetched.append((source, number, part))
            line_ends += part.data.count(b"\n")
        self._parts_read |= dict(queue)
        read: list[Lines] = []
        for index, (source, number, part) in reversed(list(enumerate(fetched))):
            read.append(self._lines(source, number, part))
            if fetched[index - 1][0] != source if index else to_the_end:
                read += self._rest(source)
        spare = sum(len(each.lines) for each in read) - self._tail
        for each in read:
            if spare < len(each.lines):
                yield replace(
                    each, lines=each.lines[max(spare, 0) :], after_gap=each.after_gap and spare <= 0
                )
            spare -= len(each.lines)

    def _fetch(self, source: Source, numbers: Sequence[int]) -> list[Part]:
        names = [source.part(self._attempt, number) for number in numbers]
        return [Part.read(stored) for stored in self._evidence.read_all(names)]

    def _lines(self, source: Source, number: int, part: Part) -> Lines:
        # The bucket's life cycle deletes the first parts of a very long run.
        gap = part.gap or number != self._parts_read.get(source, 0) + 1
        begun = self._unended.get(source, b"")
        *lines, self._unended[source] = (begun + b"\n" * bool(gap and begun) + part.data).split(
            b"\n"
        )
        self._parts_read[source] = number
        text = [line.decode(errors="replace") for line in lines]
        return Lines(self._attempt, WORKLOAD, source.member, source.node, text, gap)

    def _rest(self, source: Source) -> Iterator[Lines]:
        if begun := self._unended.pop(source, b""):
            text = [begun.decode(errors="replace")]
            yield Lines(self._attempt, WORKLOAD, source.member, source.node, text)


def _in_order(name: str) -> tuple[bool, list[str | int]]:
    """Pod 2 before pod 10."""
    natural: list[str | int] = [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", name)]
    return name != _SLURMS_FIRST, natural
