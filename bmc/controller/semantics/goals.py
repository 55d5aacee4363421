"""What no run may do. Searches look for a run that does it, and invariants show that none does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from bmc.controller.semantics.run import Run
from encoders.controller.datapath import Datapath
from encoders.controller.design import Range
from encoders.controller.simulate import Stimulus


@dataclass(frozen=True)
class Faults:
    """A fault at one of these nodes, or with None at any."""

    nodes: frozenset[str] | None = None

    def first(self, run: Run) -> int | None:
        return run.first_fault[0] if run.first_fault else None

    def size(self, run: Run) -> Fraction:
        return Fraction(run.first_fault is not None)


@dataclass(frozen=True)
class Outside:
    """An output beyond its lowest or its highest real value."""

    bands: Mapping[str, Range]
    is_judged: bool = True
    """If not, it is only measured how far beyond them the outputs go."""

    def sides(self) -> Iterator[tuple[str, int, Fraction]]:
        """Each limit, with its output, and with 1 if it is the highest value or -1 if the lowest."""
        for name, (low, high) in self.bands.items():
            yield from ((name, sign, end) for sign, end in ((1, high), (-1, low)) if end is not None)

    def first(self, run: Run) -> int | None:
        firsts = (k for name, band in self.bands.items() for k in run.outside(name, *band)[:1])
        return min(firsts, default=None) if self.is_judged else None

    def nearest(self, run: Run) -> tuple[str, int, Fraction]:
        """The side that the run comes nearest to, or passes furthest, by `beyond`."""
        return max(self.sides(), key=lambda side: _beyond(run, *side))

    def size(self, run: Run) -> Fraction:
        """How far beyond; negative if the run stays inside."""
        return max(_beyond(run, *side) for side in self.sides())


def beyond(value: Any, sign: int, end: Any) -> Any:
    """How far a value passes a limit, as a share of the limit: so 90 is nearer to 100 than 0 is to -1."""
    return sign * (value - end) / (abs(end) or 1)


def _beyond(run: Run, name: str, sign: int, end: Fraction) -> Fraction:
    return Fraction(beyond(run.extreme(name, sign)[1], sign, end))


def response_goal(datapath: Datapath, limits: Sequence[Range]) -> Outside:
    """With no limits, the outputs' distance from zero is measured."""
    if limits:
        return Outside(dict(zip(datapath.outputs, limits, strict=True)))
    return Outside(dict.fromkeys(datapath.outputs, (Fraction(0), Fraction(0))), is_judged=False)


@dataclass(frozen=True)
class ErrorOver:
    """An output further than the limit from the ideal one. With no limit, the error is only measured."""

    limit: Fraction | None

    def first(self, run: Run) -> int | None:
        return None if self.limit is None else run.first_over(self.limit)

    def size(self, run: Run) -> Fraction:
        return run.worst.error


Goal: TypeAlias = Faults | Outside | ErrorOver


def run_for(goal: Goal, datapath: Datapath, inputs: Stimulus) -> Run:
    return Run(datapath, inputs, faults=goal.nodes if isinstance(goal, Faults) else None)
