"""IC3, or property-directed reachability (Bradley; Eén, Mishchenko and Brayton).

Frame i is a set of clauses true of every state within i steps. When two neighbouring frames agree, they are
an inductive invariant that excludes the target. On a finite system this ends, with that or with a run.

A state to be blocked is first lifted to a cube. A blocked cube is generalised by dropping literals, the least
active first. Where blocking makes slow progress, the states that stand in the way of a drop are blocked too
(counterexamples to generalisation, or CTGs; Hassan, Bradley and Somenzi).
"""

import heapq
import itertools
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bmc.engines.sat.cnf import Step
from bmc.engines.sat.frames import Cube, Frames, Queries
from bmc.engines.sat.reduction import Path
from bmc.engines.solvers.sat import Sat, Work
from encoders.transition.circuit import TRUE

_FAILED_DROPS = 1000
"""In a row, after which a cube is taken to be minimal."""
_CTGS = 3
_STUBBORN = 10
"""CTGs are blocked for the predecessors of a cube that has had so many."""
_GROWTH = 1.01
"""Of the activity that a literal gains from a new clause, so that recent clauses count for more."""


@dataclass
class _Obligation:
    """With these inputs, every state of the cube steps into the successor's cube, or else is the target."""

    cube: Cube
    inputs: list[int]
    successor: "_Obligation | None"
    predecessors: int = 0


class Ic3:
    def __init__(self, step: Step) -> None:
        self.invariant: list[list[int]] = []
        """Its clauses, once the target is shown to be out of reach."""
        self._step, self._frames = step, Frames(step)
        self._primed = [0, TRUE, *step.nexts, *(-value for value in reversed(step.nexts)), -TRUE]
        self._activity = [0.0] * len(self._primed)
        self._gain = 1.0
        self._resets = frozenset(step.circuit.resets.values())
        self._forbidden = frozenset(-literal for literal in self._resets)
        self._starts: Sat | None = None
        if step.circuit.conditions or step.domain:
            self._starts = Queries(*step.start(step.inputs.stop)).sat
        # States outside the domain do not exist, so a cube need not leave them out.
        self._unmet = [-literal for literal in {*step.invar} - {*step.domain}]
        self._stuck = [*self._unmet, *(-literal for literal in (*step.trans, *step.next_domain))]
        self._lifter: Queries | None = None
        self._obstacles: dict[Cube, tuple[Sequence[int], int]] = {}
        """For a cube, a state that kept it from the next frame, and the length of the log at that time."""
        self._last: Sat
        """The solver of the latest query about a frame."""

    @property
    def clear(self) -> int:
        """No run to the target has fewer transitions."""
        return self._frames.depth

    def run(self) -> Work[Path | None]:
        """A run to the target, or None if there is none."""
        frames, target = self._frames, self._step.target
        while True:
            while (yield from self._ask(frames.depth, [target])):
                state, inputs = self._solution()
                cube = yield from self._lift(state, inputs, [-target, *self._unmet])
                if first := (yield from self._block(_Obligation(cube, inputs, None))):
                    return self._path(first)
            frames.extend()
            self._obstacles = {
                cube: self._obstacles[cube] for cube in frames.beyond(1) if cube in self._obstacles
            }
            for level in range(1, frames.depth):
                yield from self._propagate(level)
                if not frames.cubes[level]:
                    self.invariant = [[-literal for literal in cube] for cube in frames.beyond(level)]
                    return None

    def _block(self, bad: _Obligation) -> Work[_Obligation | None]:
        """Exclude the cube from the last frame, or give the first step of a run to it."""
        if (yield from self._is_initial(bad.cube)):
            return bad
        frames, arrival = self._frames, itertools.count(step=-1)
        queue = [(frames.depth, next(arrival), bad)]
        while queue:
            level, _, obligation = queue[0]
            cube = obligation.cube
            if not any(map(cube.issuperset, frames.beyond(level))):
                if (yield from self._entered(cube, level)):
                    state, inputs = self._solution()
                    before = _Obligation((yield from self._before(state, inputs, cube)), inputs, obligation)
                    if (yield from self._is_initial(before.cube)):
                        return before
                    obligation.predecessors += 1
                    heapq.heappush(queue, (level - 1, next(arrival), before))
                    continue
                successor = obligation.successor
                stubborn = (successor.predecessors if successor else 0) >= _STUBBORN
                level = yield from self._learn(cube, level, ctgs=stubborn)
            heapq.heappop(queue)
            if level < frames.depth:
                heapq.heappush(queue, (level + 1, next(arrival), obligation))
        return None

    def _learn(self, cube: Cube, level: int, ctgs: bool) -> Work[int]:
        """Exclude a cube that the last query blocked, widened, from as many frames as can be; their last."""
        cube = yield from self._generalise((yield from self._needed(cube)), level, ctgs)
        obstacle = None
        while level < self._frames.depth:
            if (yield from self._entered(cube, level + 1)):
                obstacle = self._obstacle()
                break
            cube, level = (yield from self._needed(cube)), level + 1
        self._frames.exclude(cube, level)
        if obstacle:
            self._obstacles[cube] = obstacle
        self._bump(cube)
        return level

    def _generalise(self, cube: Cube, level: int, ctgs: bool) -> Work[Cube]:
        order = self._ranked(cube)[::-1]
        if level > 1 and (parents := list(filter(cube.issuperset, self._frames.cubes[level - 1]))):
            # Ending at a cube of the frame before moves that one up, which is what brings frames to agree.
            order.sort(key=min(parents, key=len).__contains__)
        needed, failures = set[int](), 0
        for literal in order:
            if literal not in cube or len(cube) == 1:
                continue
            if smaller := (yield from self._down(cube - {literal}, level, needed, ctgs)):
                cube, failures = smaller, 0
            elif (failures := failures + 1) >= _FAILED_DROPS:
                break
            else:
                needed.add(literal)
        return cube

    def _down(self, cube: Cube, level: int, needed: set[int], ctgs: bool) -> Work[Cube | None]:
        """A part of the cube's literals, with all the needed ones, that cannot be entered."""
        blocked = 0
        while not (yield from self._is_initial(cube)):
            if not (yield from self._entered(cube, level)):
                return (yield from self._needed(cube))
            if not ctgs:
                break
            state, inputs = self._solution()
            joined = cube.intersection(state)
            if not needed.isdisjoint(cube - joined):
                break
            if blocked < _CTGS and level > 1:
                ctg = yield from self._before(state, inputs, cube)
                if not (yield from self._is_initial(ctg)) and not (yield from self._entered(ctg, level - 1)):
                    yield from self._learn(ctg, level - 1, ctgs=False)
                    blocked += 1
                    continue
            cube, blocked = joined, 0
        return None

    def _propagate(self, level: int) -> Work[None]:
        frames = self._frames
        for cube in sorted(frames.cubes[level], key=len):
            if cube not in frames.cubes[level] or self._is_held_back(cube, level):
                continue
            if (yield from self._entered(cube, level + 1)):
                self._obstacles[cube] = self._obstacle()
            else:
                smaller = yield from self._needed(cube)
                frames.exclude(smaller, level + 1, known=level if smaller == cube else 0)
                frames.cubes[level].discard(cube)

    def _obstacle(self) -> tuple[Sequence[int], int]:
        return array("i", self._solution()[0]), len(self._frames.log)

    def _is_held_back(self, cube: Cube, level: int) -> bool:
        """Whether the state that last kept the cube from the next frame is still in this one."""
        if cube not in self._obstacles:
            return False
        (state, seen), log = self._obstacles.pop(cube), self._frames.log
        if any(map(frozenset(state).issuperset, (new for at, new in log[seen:] if at >= level))):
            return False
        self._obstacles[cube] = state, len(log)
        return True

    def _ask(self, level: int, assumptions: list[int], clause: list[int] | None = None) -> Work[bool]:
        solver, switch = self._frames.solver(level)
        self._last = solver.sat
        return solver.solve([switch, *assumptions], clause)

    def _entered(self, cube: Cube, level: int) -> Work[bool]:
        """Whether a step leads into the cube from a state outside it in the frame before."""
        after = map(self._primed.__getitem__, self._ranked(cube))
        return self._ask(level - 1, [self._frames.stepping, *after], [-literal for literal in cube])

    def _solution(self) -> tuple[list[int], list[int]]:
        """The state and the inputs that the last query found."""
        literals, inputs = self._last.literals(), self._step.inputs
        return literals[TRUE : inputs.start - 1], literals[inputs.start - 1 : inputs.stop - 1]

    def _needed(self, cube: Cube) -> Work[Cube]:
        """The literals that the last refutation used, and enough others to keep initial states out."""
        core, primed = self._last.core(), self._primed
        needed = frozenset([literal for literal in cube if primed[literal] in core])
        if not (yield from self._is_initial(needed)):
            return needed
        if clashing := cube & self._forbidden:
            return needed | {max(clashing, key=self._activity.__getitem__)}
        assert self._starts
        yield from self._starts.search(list(cube))
        return needed | (cube & self._starts.core())

    def _before(self, state: list[int], inputs: list[int], cube: Cube) -> Work[Cube]:
        return self._lift(state, inputs, [*self._stuck, *(-self._primed[literal] for literal in cube)])

    def _lift(self, state: list[int], inputs: list[int], failure: list[int]) -> Work[Cube]:
        """Widen a state to a cube all of whose states, with these inputs, make each of `failure` false."""
        step = self._step
        if self._lifter is None or self._lifter.worn:
            self._lifter = Queries([*step.clauses, *([literal] for literal in step.domain)], step.size)
        yield from self._lifter.solve(inputs + self._ranked(state), failure)
        return frozenset(self._lifter.sat.core().intersection(state))

    def _is_initial(self, cube: Cube) -> Work[bool]:
        if not self._forbidden.isdisjoint(cube):
            return False
        return self._starts is None or (yield from self._starts.search(list(cube)))

    def _path(self, first: _Obligation) -> Path:
        """The run to the target from an obligation whose cube was just found to hold an initial state."""
        latches = self._step.latches
        state = (
            self._starts.literals()[TRUE : latches.stop - 1] if self._starts else first.cube | self._resets
        )
        path, obligation = [[*state, *first.inputs]], first.successor
        while obligation:
            path.append(obligation.inputs)
            obligation = obligation.successor
        return path

    def _bump(self, cube: Cube) -> None:
        for literal in cube:
            self._activity[literal] = self._activity[-literal] = self._activity[literal] + self._gain
        self._gain *= _GROWTH
        if self._gain > 1e100:
            self._activity, self._gain = [value / self._gain for value in self._activity], 1.0

    def _ranked(self, literals: Iterable[int]) -> list[int]:
        """The literals by activity: those that recent clauses needed come first."""
        return sorted(literals, key=self._activity.__getitem__, reverse=True)
