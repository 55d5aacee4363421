"""The cones of influence that have been searched so far, kept so that questions share the work."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bmc.engines.answer import Run
from bmc.engines.bdd.cone import Cones
from bmc.engines.bdd.extension import extend
from bmc.engines.bdd.fixpoints.reach import Reach
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget
from encoders.transition.abstraction import localise
from encoders.transition.system import System, Term


class Slices:
    def __init__(self, space: Space, system: System, budget: Budget) -> None:
        self.space, self.system = space, system
        self._cones = Cones(space, system, budget)
        self.total = system.total or not self._cones.blocking
        """Every state, reachable or not, has a successor."""
        self._everything = frozenset(variable.name for variable in system.variables)
        self._exact: dict[frozenset[str], Reach] = {}
        self._loose: dict[frozenset[str], Reach] = {}

    def exact(self, terms: Iterable[Term], budget: Budget) -> Reach:
        """A cone that holds the terms. Its runs are those of the system, less some variables."""
        names = self._cones.of(terms)
        if len(self._everything) <= 1.1 * len(names):
            names = self._everything
        return _sharing(self._exact, names) or self._build(names, budget)

    def fair(self, terms: Iterable[Term], budget: Budget) -> Reach:
        """An exact cone that also holds the fairness conditions."""
        compassion = (term for pair in self.system.compassion for term in pair)
        return self.exact((*terms, *self.system.justice, *compassion), budget)

    def whole(self, budget: Budget) -> Reach:
        return self._exact.get(self._everything) or self._build(self._everything, budget)

    def loose(self, term: Term, budget: Budget) -> Reach | None:
        """A much smaller cone, if there is one that leaves out what may block. It may have more runs."""
        names = self._cones.of([term])
        if self.total or ((reach := _sharing(self._exact, names)) and reach.known is not None):
            return None
        system = localise(replace(self.system, justice=(), compassion=()), [term])
        kept = frozenset(variable.name for variable in system.variables)
        if len(kept) > 0.8 * len(names):
            return None
        if (reach := _sharing(self._loose, kept)) is None:
            reach = self._loose[kept] = Reach(Machine(self.space, system, budget))
        return reach

    def extend(self, reach: Reach, runs: Sequence[Run], budget: Budget) -> tuple[Run, ...]:
        """Runs of a cone with the other variables filled in. Those of a loose cone may give none."""
        whole = self.whole(budget)
        return tuple(runs) if reach is whole else extend(whole.machine, runs, budget)

    def _build(self, names: frozenset[str], budget: Budget) -> Reach:
        self._exact[names] = Reach(Machine(self.space, self._cones.system(names), budget))
        return self._exact[names]


def _sharing(reaches: dict[frozenset[str], Reach], names: frozenset[str]) -> Reach | None:
    """A cone with more variables than needed will do if it has few more, or its states are known."""
    fitting = (
        known
        for known, reach in reaches.items()
        if names <= known and (reach.known is not None or len(known) <= 1.25 * len(names))
    )
    return reaches[best] if (best := min(fitting, key=len, default=None)) is not None else None
