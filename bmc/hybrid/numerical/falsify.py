"""Looking for unsafe runs by simulation.

Each run draws a policy: how often it repeats its last decision at a choice, and whether each iteration takes
the step that ends nearest to the unsafe states. First states are drawn at random, and by turns near the one
whose run came closest.
"""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.hybrid.model import Model, Values
from bmc.hybrid.numerical.floats import Point, function_of, margin_of, point_of, rational, root_of, shortened
from bmc.hybrid.numerical.sampling import walk
from bmc.hybrid.numerical.trajectory import Trajectory
from encoders.hybrid.logic.formulas import atoms, both, conjuncts, gap, names, negation
from encoders.hybrid.logic.syntax import (
    Assign,
    Assume,
    Block,
    Choice,
    Formula,
    Loop,
    Ode,
    Program,
    conditions,
    loops,
    statements,
)

_BATCH = 12
_STEPS, _MOST_STEPS = 100, 2000
_ENDS_OF_AN_ITERATION = 6
_DEAD_ENDS = 40
_SCALES = np.array([0.01, 0.1, 1, 10])


@dataclass(frozen=True)
class Suspect:
    """A run that is unsafe in floating point."""

    first: dict[str, Fraction]
    decisions: dict[str, list[Fraction]]
    depth: int


@dataclass(frozen=True)
class _Run:
    point: Point
    decisions: tuple[tuple[str, float], ...] = ()
    depth: int = 0
    """The most iterations that it has made of one loop."""

    def deciding(self, kind: str, value: float, point: Point | None = None) -> "_Run":
        return _Run(self.point if point is None else point, (*self.decisions, (kind, value)), self.depth)


class Falsifier:
    def __init__(self, model: Model, seeds: Sequence[Values]) -> None:
        """The seeds satisfy the initial condition."""
        self._model, self._seeds = model, list(map(point_of, seeds))
        self._danger = margin_of(negation(model.safe))
        tests = [s.condition for s in statements(model.program) if isinstance(s, Assume)]
        watched = [*(atom for test in tests for atom in atoms(test)), *atoms(negation(model.safe))]
        self._events = list(dict.fromkeys(atom for atom in watched if atom.relation == "="))
        self._nearby = {
            id(statement): _test_after(statement.variable, following)
            for statement, following in _with_followers(model.program)
            if isinstance(statement, Assign) and statement.value is None
        }
        self._chance, self._arrays = random.Random(0), np.random.default_rng(0)
        self._firsts = self._first_states()
        self._closest: tuple[float, Point] = -np.inf, self._seeds[0]
        self._habits: dict[int, float] = {}
        self._runs = self._dead_ends = self._longest = self._steps = 0
        self._steady, self._greedy, self._horizon, self._least_margin = 0.0, False, 1.0, 0.0
        self._check: Callable[[], None] = lambda: None

    def suspect(self, most: int, least_margin: float, check: Callable[[], None]) -> Suspect | None:
        """From one more run, with at most so many iterations of a loop. `check` may raise, to stop it."""
        self._runs, self._habits, self._check, self._least_margin = self._runs + 1, {}, check, least_margin
        self._steady, self._greedy = self._chance.choice((0, 0.8, 1, 1)), self._chance.random() < 0.5
        self._horizon = self._chance.choice((1.0, 10.0, 10.0, 100.0, 10_000.0))
        # Most runs are short, and each length gets about the same time in all.
        length = 4 * (self._runs & -self._runs) ** 2
        self._longest, self._dead_ends = min(most, length), 0
        self._steps = _STEPS if loops(self._model.program) else min(_STEPS + 10 * length, _MOST_STEPS)
        with np.errstate(all="ignore"):
            first = next(self._firsts)
            for end in self._ends(self._model.program, _Run(first)):
                if (danger := self._danger(end.point)) > least_margin:
                    decisions: dict[str, list[Fraction]] = {}
                    for kind, value in end.decisions:
                        decisions.setdefault(kind, []).append(rational(value))
                    return Suspect({name: rational(x) for name, x in first.items()}, decisions, end.depth)
                if danger > self._closest[0]:
                    self._closest = danger, first
        return None

    def _first_states(self) -> Iterator[Point]:
        yield from self._seeds
        for batch in itertools.count():
            seeds, steps = ([self._closest[1]], 6) if batch % 2 else (self._seeds, 30)
            points = walk(self._model.init, seeds, _BATCH, self._arrays, steps)
            yield from ({name: values[k] for name, values in points.items()} for k in range(_BATCH))

    def _ends(self, program: Program, run: _Run) -> Iterator[_Run]:
        """Some of the program's runs, the most wanted first."""
        if self._dead_ends > _DEAD_ENDS:
            return
        match program:
            case Block(steps):
                yield from self._sequence(steps, run)
            case Choice(branches):
                for k in self._ordered(program, len(branches)):
                    yield from self._ends(branches[k], run.deciding("branch", k))
            case Loop(body):
                yield from self._repeated(body, run)
            case Assume(condition) if margin_of(condition)(run.point) > 0:
                yield run
            case Assign(name, term) if term is not None:
                if np.isfinite(value := function_of(term)(run.point)):
                    yield replace(run, point={**run.point, name: value})
            case Assign(name):
                values = self._values(name, self._nearby[id(program)], run.point)
                for k in self._ordered(program, len(values))[:3]:
                    yield run.deciding("value", values[k], {**run.point, name: values[k]})
            case Ode() if margin_of(program.domain)(run.point) > 0:
                self._check()
                path = Trajectory(program, run.point, self._horizon, self._steps)
                for duration in dict.fromkeys(self._durations(program, path)):
                    yield run.deciding("duration", duration, path.at(duration))
            case _:
                self._dead_ends += 1

    def _sequence(self, steps: Sequence[Program], run: _Run) -> Iterator[_Run]:
        pending = [iter([run])]
        while pending:
            if (reached := next(pending[-1], None)) is None:
                pending.pop()
            elif len(pending) > len(steps):
                yield reached
            else:
                pending.append(self._ends(steps[len(pending) - 1], reached))

    def _repeated(self, body: Program, run: _Run) -> Iterator[_Run]:
        yield run.deciding("repeat", 0)
        for count in range(1, self._longest + 1):
            self._check()
            self._dead_ends = 0
            start = replace(run, depth=max(run.depth, count)).deciding("repeat", 1)
            ends = list(
                itertools.islice(self._ends(body, start), _ENDS_OF_AN_ITERATION if self._greedy else 3)
            )
            if not (ends := [end for end in ends if end.point != run.point]):
                return
            self._dead_ends = 0
            yield from (end.deciding("repeat", 0) for end in ends)
            run = max(ends, key=lambda end: self._danger(end.point)) if self._greedy else ends[0]

    def _ordered(self, choice: Program, count: int) -> list[int]:
        """Its options at random, but a steady run begins with the same one each time."""
        if id(choice) not in self._habits or self._chance.random() >= self._steady:
            self._habits[id(choice)] = self._chance.choice((0, 0.999, self._chance.random()))
        first = int(self._habits[id(choice)] * count)
        return sorted(self._chance.sample(range(count), count), key=lambda k: k != first)

    def _values(self, name: str, test: Formula, point: Point) -> Any:
        """For `name := *`, in rising order: the edges of the test that follows, and others that pass it."""
        starts = {**point, name: point[name] + np.array([-1.3, 0.7])}
        edges = np.concatenate([[0.0], *(root_of(function_of(gap(a)), starts, name) for a in atoms(test))])
        spread = np.add.outer(edges, _SCALES * self._arrays.normal(size=len(_SCALES))).ravel()
        mixed = edges + self._arrays.random(len(edges)) * (self._arrays.permutation(edges) - edges)
        values = np.unique(np.concatenate([edges, shortened(np.concatenate([spread, mixed]))]))
        values = values[np.isfinite(values) & (margin_of(test)({**point, name: values}) > 0)]
        self._dead_ends += not values.size
        return values

    def _durations(self, ode: Ode, path: Trajectory) -> Iterator[float]:
        longest = float(path.times[-1])
        usual = [longest, min(longest, float(shortened(longest * self._chance.random())))]
        events = (moment for atom in self._events for moment in itertools.islice(path.crossings(atom), 3))
        usual[1:1] = events
        danger = np.broadcast_to(self._danger(path.points), path.times.shape)
        # A round time soon after the motion turns unsafe is easiest both to read and to confirm.
        for entry in path.times[danger > self._least_margin][:1]:
            moments = (float(shortened(entry * (1 + 0.5 / 10**k), k + 1)) for k in range(1, 6))
            unsafe = (t for t in moments if t <= longest and self._danger(path.at(t)) > self._least_margin)
            yield next(unsafe, float(entry))
        yield usual[self._ordered(ode, len(usual))[0] if self._steady < 1 else 0]
        yield min(longest, float(shortened(path.times[np.argmax(danger)])))
        yield from usual


def _with_followers(program: Program) -> Iterator[tuple[Program, list[Program]]]:
    parts = list(statements(program))
    return ((part, parts[k + 1 :]) for k, part in enumerate(parts))


def _test_after(name: str, following: Sequence[Program]) -> Formula:
    """What the next tests ask of a value that was just chosen, and of nothing that is chosen later."""
    found: list[Formula] = []
    later: set[str] = set()
    for statement in following:
        if isinstance(statement, Choice | Loop):
            break
        if isinstance(statement, Assign):
            later.add(statement.variable)
        elif isinstance(statement, Assume | Ode):
            parts = conjuncts(*conditions(statement))
            found += (part for part in parts if name in names(part) and later.isdisjoint(names(part)))
        if isinstance(statement, Ode):
            break
    return both(*found)
