"""IC3's frames: the cubes that each excludes, and the solvers that hold their negations."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeAlias

from bmc.engines.sat.cnf import Step
from bmc.engines.solvers.sat import Sat, Work
from encoders.transition.circuit import TRUE

Cube: TypeAlias = frozenset[int]
"""Literals of latches."""

_TEMPORARY_CLAUSES = 1000
"""Each leaves a dead variable behind; after so many, a solver is built afresh."""
_CLAUSES_IN_SOLVERS = 1_000_000
"""Frames get a solver each while these are enough, and then share them."""
_MOST_SOLVERS = 32


class Queries:
    """A solver that can take a clause for one query alone."""

    def __init__(self, clauses: Iterable[Sequence[int]], variables: int) -> None:
        self.sat = Sat("minisat")
        self.sat.add_all(clauses)
        self.sat.add([TRUE, variables])  # A solution then has every variable.
        self._first = self._switch = variables

    @property
    def worn(self) -> bool:
        return self._switch - self._first >= _TEMPORARY_CLAUSES

    def solve(self, assumptions: list[int], clause: Sequence[int] | None = None) -> Work[bool]:
        if self._switch > self._first:
            self.sat.add([-self._switch])
        if clause is not None:
            self._switch += 1
            self.sat.add([-self._switch, *clause])
            assumptions = [self._switch, *assumptions]
        return self.sat.search(assumptions)


class Frames:
    """Frame 0 is the initial states. A cube is filed under the last frame that excludes it."""

    def __init__(self, step: Step) -> None:
        self.cubes: list[set[Cube]] = [set()]
        self.log: list[tuple[int, Cube]] = []
        """Every cube that was filed, in order."""
        self._step = step
        self.stepping = step.size + 1
        """Switches the transition on, which a state of the target need not have."""
        leaving = (*step.trans, *step.next_domain, -step.target)
        self._base = [
            *step.clauses,
            *([each] for each in step.invar),
            *([-self.stepping, e] for e in leaving),
        ]
        self._count = max(1, min(_MOST_SOLVERS, _CLAUSES_IN_SOLVERS // len(self._base)))
        self._solvers: dict[int, tuple[Queries, dict[int, int]]] = {}
        """Each with its frames, and the literal that switches each on."""

    @property
    def depth(self) -> int:
        return len(self.cubes) - 1

    def extend(self) -> None:
        self.cubes.append(set())
        self._solvers.pop(self._place(self.depth), None)

    def beyond(self, level: int) -> Iterator[Cube]:
        """All that this frame excludes."""
        return chain.from_iterable(self.cubes[level:])

    def exclude(self, cube: Cube, level: int, known: int = 0) -> None:
        """The frames up to `known` exclude the cube already."""
        for cubes in self.cubes[max(1, known) : level + 1]:
            cubes.difference_update([weaker for weaker in cubes if cube <= weaker])
        self.cubes[level].add(cube)
        self.log.append((level, cube))
        clause = [-literal for literal in cube]
        for solver, switches in self._solvers.values():
            if concerned := [each for each in switches if known < each <= level]:
                solver.sat.add([-switches[concerned[-1]], *clause])

    def solver(self, level: int) -> tuple[Queries, int]:
        """The frame's solver, and what to assume in it."""
        place = self._place(level)
        if place not in self._solvers or self._solvers[place][0].worn:
            self._solvers[place] = self._load(place)
        solver, switches = self._solvers[place]
        return solver, switches[level]

    def _place(self, level: int) -> int:
        return level and 1 + (level - 1) % self._count

    def _load(self, place: int) -> tuple[Queries, dict[int, int]]:
        """Build a frame's solver afresh, without the clauses that stronger ones have replaced."""
        if not place:
            clauses, size = self._step.start(self.stepping + 1)
            return Queries([*clauses, *self._base], size), {0: TRUE}
        levels = range(place, self.depth + 1, self._count)
        # The last frame's clauses hold in all of them, and each switch turns on the next.
        switches = {level: self.stepping + 1 + k for k, level in enumerate(levels[:-1])} | {levels[-1]: TRUE}
        clauses = [[-switches[level], switches[level + self._count]] for level in levels[:-1]]
        for level in levels:
            cubes = chain.from_iterable(self.cubes[level : level + self._count])
            clauses += [[-switches[level], *(-literal for literal in cube)] for cube in cubes]
        return Queries([*self._base, *clauses], self.stepping + len(levels) - 1), switches
