"""What a benchmark reports, as rows of Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module

HEADING = "| Row | Measure | Figure | Target | Result | From |\n|---|---|---|---|---|---|"
TIMED, SIMULATED, COUNTED = "timed", "simulated time", "counted"
TIMED_ON_STAND_INS = "timed, on stand-ins"


@dataclass(frozen=True)
class Figure:
    measure: str
    figure: str
    source: str
    target: str = ""
    met: bool | None = None
    """None if it has no target."""

    def line(self, row: str) -> str:
        result = {True: "met", False: "**MISS**", None: ""}[self.met]
        return _line((f"`{row}`", self.measure, self.figure, self.target, result, self.source))


@dataclass(frozen=True)
class Row:
    figures: Sequence[Figure]
    details: Sequence[str] = ()


def measure(name: str) -> Row:
    row: Row = import_module(f"benchmarks.targets.{name}").measure()
    return row


def at_most(
    measure: str, value: float, limit: float, unit: str, source: str, digits: int = 2
) -> Figure:
    shown = f"{value:,.{digits}f} {unit}".strip()
    return Figure(measure, shown, source, f"at most {limit:g} {unit}".strip(), value <= limit)


def table(heading: Sequence[str], lines: Iterable[Sequence[object]]) -> list[str]:
    return [_line(heading), "|---" * len(heading) + "|", *map(_line, lines)]


def _line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
