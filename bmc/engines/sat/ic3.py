"""Property-directed reachability (IC3; Bradley, and Eén, Mishchenko and Brayton), used for proofs only.

Frame i is a set of clauses true of every state within i steps. When two neighbouring frames agree they are an
inductive invariant that excludes the target. On a finite system this ends, with a proof or with the news that
the target can be reached; the shortest path to it is left to the unrolling.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from typing import TypeAlias, TypeVar

from bmc.engines.sat.aig import TRUE, Netlist
from bmc.engines.solvers.sat import Sat

T = TypeVar("T")
Work: TypeAlias = Generator[None, None, T]
"""A computation that yields after each short solver call, so that others can have their turn."""
Cube: TypeAlias = frozenset[int]
"""Literals of latches."""

_TEMPORARY_CLAUSES = 500
"""Each leaves a dead variable behind; after so many, a solver is built afresh."""
_FAILED_DROPS = 8


class _Queries:
    """A solver that can take a clause for one query alone."""

    def __init__(self, clauses: list[list[int]], variables: int) -> None:
        self._clauses, self._variables = [[TRUE], *clauses], variables
        self._rebuild()

    def add(self, clause: list[int]) -> None:
        self._clauses.append(clause)
        self.sat.add(clause)

    def solve(self, assumptions: Sequence[int], clause: Sequence[int] | None = None) -> Work[bool]:
        if clause is not None:
            if self._switch > self._variables:
                self.sat.add([-self._switch])
            if self._switch >= self._variables + _TEMPORARY_CLAUSES:
                self._rebuild()
            self._switch += 1
            self.sat.add([-self._switch, *clause])
            assumptions = [self._switch, *assumptions]
        yield
        while (answer := self.sat.attempt(assumptions)) is None:
            yield
        return answer

    def _rebuild(self) -> None:
        self.sat = Sat("minisat22")
        self.sat.add_all(self._clauses)
        self._switch = self._variables


class Pdr:
    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        self._primed = dict(zip(netlist.latches, netlist.nexts, strict=True))
        self._primed |= {-latch: -value for latch, value in self._primed.items()}
        self._forbidden = frozenset(-literal for literal in netlist.init)
        self._activity: Counter[int] = Counter()
        self._frames: list[set[Cube]] = [set()]
        """A cube is filed under the last frame that excludes it."""
        self._broken = [-literal for literal in (*netlist.invar, *netlist.trans)]
        exact = [*self._primed.values(), -netlist.target]
        lifting = netlist.clauses([*self._broken, *exact])
        self._choices = netlist.choices()
        self._stepping = netlist.size + 1
        """Switches the transition on, which a state of the target need not have. Frames' switches follow."""
        self._lifter = _Queries(lifting, netlist.size)
        facts = [[literal] for literal in (*netlist.init, *netlist.invar)]
        self._starts = _Queries(
            [*netlist.init_clauses, *netlist.clauses(netlist.invar), *facts], netlist.size
        )
        self._solver = self._load()

    @property
    def depth(self) -> int:
        return len(self._frames) - 1

    def run(self) -> Work[bool]:
        """Whether the target can be reached."""
        netlist = self._netlist
        while True:
            while (yield from self._solver.solve([self._switch(self.depth), netlist.target])):
                cube = yield from self._lift([-netlist.target, *(-literal for literal in netlist.invar)])
                if not (yield from self._block(cube)):
                    return True
            self._frames.append(set())
            self._solver = self._load()
            for level in range(1, self.depth):
                for cube in sorted(self._frames[level], key=len):
                    if cube in self._frames[level] and not (yield from self._entered(cube, level + 1)):
                        self._exclude(cube, level + 1)
                if not self._frames[level]:
                    return False

    def _load(self) -> _Queries:
        """Afresh, which drops the clauses that stronger ones have replaced."""
        netlist = self._netlist
        clauses = [*netlist.frame_clauses, *netlist.init_clauses, *([literal] for literal in netlist.invar)]
        clauses += [[-self._stepping, literal] for literal in netlist.trans]
        clauses += [[-self._switch(0), literal] for literal in netlist.init]
        for level, cubes in enumerate(self._frames):
            clauses += [[-self._switch(level), *(-literal for literal in cube)] for cube in cubes]
            if 0 < level < self.depth:
                clauses.append([-self._switch(level), self._switch(level + 1)])
        return _Queries(clauses, self._switch(self.depth))

    def _switch(self, level: int) -> int:
        return self._stepping + 1 + level

    def _block(self, bad: Cube) -> Work[bool]:
        """Exclude the cube from the last frame, unless an initial state leads to it."""
        arrival = itertools.count(step=-1)
        queue = [(self.depth, next(arrival), bad)]
        if (yield from self._is_initial(bad)):
            return False
        while queue:
            level, _, cube = queue[0]
            if any(known <= cube for cubes in self._frames[level:] for known in cubes):
                heapq.heappop(queue)
            elif (yield from self._entered(cube, level)):
                before = yield from self._lift([*self._broken, *(-self._primed[bit] for bit in cube)])
                if level == 1 or (yield from self._is_initial(before)):
                    return False
                heapq.heappush(queue, (level - 1, next(arrival), before))
            else:
                heapq.heappop(queue)
                general = yield from self._generalise(cube, level)
                while level < self.depth and not (yield from self._entered(general, level + 1)):
                    level += 1
                self._activity.update(general)
                self._exclude(general, level)
                if level < self.depth:
                    heapq.heappush(queue, (level + 1, next(arrival), cube))
        return True

    def _entered(self, cube: Cube, level: int) -> Work[bool]:
        """Whether a step leads into the cube from a state outside it in the frame before."""
        after = [self._primed[literal] for literal in self._ranked(cube)]
        assumptions = [self._switch(level - 1), self._stepping, *after]
        return (yield from self._solver.solve(assumptions, [-literal for literal in cube]))

    def _generalise(self, cube: Cube, level: int) -> Work[Cube]:
        """A larger set that cannot be entered either. The last query showed that this cube cannot."""
        cube = yield from self._needed(cube)
        failures = 0
        for literal in reversed(self._ranked(cube)):
            if literal not in cube:
                continue
            smaller = cube - {literal}
            if (yield from self._is_initial(smaller)):
                continue
            if not (yield from self._entered(smaller, level)):
                cube, failures = (yield from self._needed(smaller)), 0
            elif (failures := failures + 1) >= _FAILED_DROPS:
                break
        return cube

    def _needed(self, cube: Cube) -> Work[Cube]:
        """The literals that the last refutation used, and enough others to keep initial states out."""
        core = self._solver.sat.core()
        needed = frozenset(literal for literal in cube if self._primed[literal] in core)
        if not (yield from self._is_initial(needed)):
            return needed
        if clashing := self._ranked(cube & self._forbidden):
            return needed | {clashing[0]}
        yield from self._starts.solve(list(cube))
        return needed | (cube & self._starts.sat.core())

    def _lift(self, failure: list[int]) -> Work[Cube]:
        """Widen the state just found to a cube all of whose states make each literal of `failure` false."""
        true = self._solver.sat.model()
        choices = [leaf if true(leaf) else -leaf for leaf in self._choices]
        state = self._ranked(leaf if true(leaf) else -leaf for leaf in self._netlist.latches)
        yield from self._lifter.solve([*choices, *state], failure)
        return frozenset(self._lifter.sat.core().intersection(state))

    def _is_initial(self, cube: Cube) -> Work[bool]:
        return self._forbidden.isdisjoint(cube) and (yield from self._starts.solve(list(cube)))

    def _exclude(self, cube: Cube, level: int) -> None:
        for cubes in self._frames[1 : level + 1]:
            cubes -= {known for known in cubes if cube <= known}
        self._frames[level].add(cube)
        self._solver.add([-self._switch(level), *(-literal for literal in cube)])

    def _ranked(self, literals: Iterable[int]) -> list[int]:
        """Those that earlier clauses needed come first."""
        return sorted(literals, key=self._activity.__getitem__, reverse=True)
