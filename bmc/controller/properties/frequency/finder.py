"""Looking for a frequency at which a quantity is beyond a level: by subdivision, or by a solver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bmc.controller.analysis.algebra.signs import suspects
from bmc.engines.budget import Budget
from encoders.algebra.circle import Negative
from encoders.controller.frequency import Requirement

_FINEST = Fraction(1, 2**64)


@dataclass(frozen=True)
class Finder:
    budget: Budget
    solver: str | None
    """Set for the solver's route."""

    def suspects(self, requirement: Requirement, level: float) -> Iterator[Fraction]:
        """Cosines to look at. If there is none, the quantity is nowhere in the band beyond the level."""
        for conditions in requirement.quantity.failures(level):
            if self.solver is None:
                yield from suspects(conditions, *requirement.cosines, self.budget.check)
            else:
                yield from self._solved(conditions, *requirement.cosines, self.solver)

    def _solved(
        self, conditions: Sequence[Negative], low: Fraction, high: Fraction, solver: str
    ) -> Iterator[Fraction]:
        from bmc.certificates.frequency import Circle
        from bmc.engines.solvers.smt import Irrational, Outcome, solve

        circle = Circle()
        try:
            found = solve([circle.somewhere(conditions, low, high)], self.budget, [circle.cosine], solver)
        except Irrational:
            # A crossing is a root, so it is closed in on by halves.
            while high - low > _FINEST:
                middle = (low + high) / 2
                lower = solve([circle.somewhere(conditions, low, middle)], self.budget, (), solver)
                low, high = (middle, high) if lower.outcome is Outcome.UNSAT else (low, middle)
            yield low
            return
        if found.outcome is not Outcome.UNSAT:
            yield Fraction(found.values.get(circle.cosine, low))
