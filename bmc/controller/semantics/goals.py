"""What no run may do. Searches look for a run that does it, and invariants show that none does."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from bmc.controller.semantics.run import Run
from encoders.controller.datapath import Datapath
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

    bands: Mapping[str, tuple[Fraction, Fraction]]

    def first(self, run: Run) -> int | None:
        return min(
            (k for name, band in self.bands.items() for k in run.outside(name, *band)[:1]), default=None
        )

    def size(self, run: Run) -> Fraction:
        """How far beyond; negative if the run stays inside."""
        return max(
            max(run.extreme(name, 1)[1] - high, low - run.extreme(name, -1)[1])
            for name, (low, high) in self.bands.items()
        )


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
