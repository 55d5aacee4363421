"""The search over pairs of states as fixpoints on decision diagrams (Cimatti, Pecheur and Cavada).

It decides every forall-forall property completely.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from bmc.des.findings import WAITS, PairOutcome, Step, Twins
from bmc.des.search.symbolic.space import LEFT, RIGHT, Diagrams, Image
from bmc.engines.bdd.manager import Bdd
from bmc.engines.budget import Budget
from encoders.des.automata import State
from encoders.des.properties import Pairs, Turn


@dataclass(frozen=True)
class _Side:
    events: frozenset[str]
    relation: Bdd
    place: int


_Move = tuple[_Side, ...]
"""One run takes an event alone, or both take events with one symbol."""


def search_pairs(space: Diagrams, question: Pairs, budget: Budget) -> PairOutcome:
    search = _Search(space, question, budget)
    return search.cycle_then_turn() if question.cycle_first else search.turn_then_cycle()


def look_alike(space: Diagrams, budget: Budget) -> Bdd:
    """The pairs of states that two runs with the same observation can be in."""
    return _Search(space, Pairs(Turn.APART), budget).reachable()


class _Search:
    def __init__(self, space: Diagrams, question: Pairs, budget: Budget) -> None:
        self._space, self._question, self._budget = space, question, budget
        self._side = cache(self._make_side)
        self._events = frozenset(space.plant.symbols)
        self._healthy = self._events - space.plant.faults if question.about_faults else self._events
        self._starts = space.initial & space.at(space.initial, RIGHT)
        self._before = [] if question.turn is Turn.START else self._in_step(self._healthy)

    def reachable(self) -> Bdd:
        return self._reach(self._starts, self._before)

    def turn_then_cycle(self) -> PairOutcome:
        space, turn, faults = self._space, self._question.turn, self._space.plant.faults
        before = self.reachable()
        turning: list[_Move] = []
        if turn is Turn.WARNING:
            moves: list[_Move] = [(self._side(self._healthy, RIGHT, False),)]
            entries = before & space.sources(space.relation(faults))
        elif turn is Turn.FAULT:
            moves = self._in_step(self._events)
            turning = [move for move in self._in_step(faults) if move[0].place == LEFT]
            entries = self._image(before, turning)
        else:
            moves, entries = self._in_step(self._events), before & space.apart

        def prefix(goal: Bdd) -> list[Step]:
            """A path from the start, through the turn, into a set of entries."""
            sources = self._image(goal, turning, backward=True) if turning else goal
            steps = self._path(self._starts, self._before, sources)
            return [*steps, self._step(steps[-1], turning, goal)] if turning else steps

        after = self._reach(entries, moves)
        endless, delay = self._endless(after, moves)
        if endless.satisfiable():
            steps = prefix(entries & endless)
            stem, cycle = self._lasso(steps[-1], moves, endless)
            return PairOutcome(Twins.of([*steps, *stem], cycle, [], len(steps) - 1))
        if turn is Turn.FAULT and (dead := after & space.deadlocks).satisfiable():
            steps = prefix(entries & self._reach(dead, moves, backward=True, within=after))
            ending = self._path(self._point(steps[-1]), moves, dead)[1:]
            return PairOutcome(None, delay, Twins.of([*steps, *ending], [], [], len(steps) - 1))
        return PairOutcome(None, delay)

    def cycle_then_turn(self) -> PairOutcome:
        """Look for a cycle of pairs before the turn, leaving out pairs that can never differ again."""
        moves, apart = self._before, self._space.apart
        pairs = self.reachable()
        endless, _ = self._endless(self._reach(pairs & apart, moves, backward=True, within=pairs), moves)
        if not endless.satisfiable():
            return PairOutcome()
        start = self._pick(self._starts & endless)
        stem, cycle = self._lasso(start, moves, endless)
        tail = self._path(self._point(cycle[-1]), moves, apart)[1:]
        return PairOutcome(Twins.of([start, *stem], cycle, tail, len(stem) + len(cycle) + len(tail)))

    def _in_step(self, left: frozenset[str]) -> list[_Move]:
        hidden = self._space.hidden
        runs = ((left, LEFT), (self._healthy, RIGHT))
        moves: list[_Move] = [tuple(self._side(events - hidden, place, True) for events, place in runs)]
        moves += [(self._side(events & hidden, place, False),) for events, place in runs]
        return [move for move in moves if move[0].events]

    def _make_side(self, events: frozenset[str], place: int, in_step: bool) -> _Side:
        build = self._space.labelled if in_step else self._space.relation
        return _Side(events, build(events, place), place)

    def _counted(self, moves: Sequence[_Move], wanted: bool = True) -> list[_Move]:
        counts = self._question.counts
        return [move for move in moves if counts(move[0].place == LEFT, move[-1].place == RIGHT) == wanted]

    def _image(self, pairs: Bdd, moves: Iterable[_Move], backward: bool = False) -> Bdd:
        space, images = self._space, []
        for move in moves:
            moved = pairs
            for side in move:
                moved = space.image(moved, side.relation, backward, side.place)
            images.append(moved.exists(space.symbol_cube))
        return space.union(images)

    def _reach(
        self, pairs: Bdd, moves: Sequence[_Move], backward: bool = False, within: Bdd | None = None
    ) -> Bdd:
        space, region = self._space, self._space.true if within is None else within

        def step(part: _Move, found: Bdd) -> Bdd:
            return self._image(found, [part], backward) & region

        def steps(events: frozenset[str]) -> list[Image]:
            """The moves, as far as they are by these events."""
            return [
                partial(
                    step, tuple(self._side(side.events & events, side.place, len(move) > 1) for side in move)
                )
                for move in moves
                if all(side.events & events for side in move)
            ]

        seen = [each for layer in space.layers for each in steps(layer)]
        return space.saturate(pairs, seen, steps(space.hidden), self._budget)

    def _endless(self, region: Bdd, moves: Sequence[_Move]) -> tuple[Bdd, int]:
        """Pairs that can take counted steps for ever within the region, if any can; and the rounds taken.

        After k rounds, the pairs that are left are those that can take k counted steps. Such sets count, so
        their diagrams grow; now and then a single pair is therefore tried for a cycle.
        """
        counted, free = self._counted(moves), self._counted(moves, False)
        rounds = 0
        while region.satisfiable():
            self._space.tidy(self._budget)
            sources = region & self._image(region, counted, backward=True)
            if (fewer := self._reach(sources, free, backward=True, within=region)) == region:
                break
            region, rounds = fewer, rounds + 1
            if rounds.bit_count() == 1 and (cycle := self._some_cycle(region, moves)).satisfiable():
                return self._reach(cycle, moves, backward=True, within=region), rounds
        return region, rounds

    def _some_cycle(self, region: Bdd, moves: Sequence[_Move]) -> Bdd:
        """The strong component of one of the region's pairs, if it has a counted step."""
        if not region.satisfiable():
            return region
        pair = self._point(self._pick(region))
        onward = self._reach(pair, moves, within=region)
        component = self._reach(pair, moves, backward=True, within=onward)
        is_cycle = (self._image(component, self._counted(moves)) & component).satisfiable()
        return component if is_cycle else self._space.false

    def _lasso(self, start: Step, moves: Sequence[_Move], endless: Bdd) -> tuple[list[Step], list[Step]]:
        """Take a counted step and try to come back. Each failure moves on to a later strong component."""
        counted = self._counted(moves)
        sources, here = endless & self._image(endless, counted, backward=True), start
        while True:
            here = self._path(self._point(here), moves, sources, endless)[-1]
            first = self._step(here, counted, endless)
            rings = self._rings(self._point(first), moves, self._point(here), endless)
            if (rings[-1] & self._point(here)).satisfiable():
                break
            here = self._pick(rings[-1])
        cycle = [first, *self._walk_back(rings, moves, self._point(here))[1:]]
        stem = self._path(self._point(start), moves, self._space.union(map(self._point, cycle)), endless)
        entry = 1 + [step[:2] for step in cycle].index(stem[-1][:2])
        return stem[1:], cycle[entry:] + cycle[:entry]

    def _path(self, starts: Bdd, moves: Sequence[_Move], goal: Bdd, within: Bdd | None = None) -> list[Step]:
        """A shortest one, which must exist. Its first step is its start."""
        return self._walk_back(self._rings(starts, moves, goal, within), moves, goal)

    def _rings(self, starts: Bdd, moves: Sequence[_Move], goal: Bdd, within: Bdd | None) -> list[Bdd]:
        """The pairs at each distance, until the goal is met or none is left."""
        rings, unseen = [starts], ~starts if within is None else within & ~starts
        while not (rings[-1] & goal).satisfiable():
            self._space.tidy(self._budget)
            if not (ring := self._image(rings[-1], moves) & unseen).satisfiable():
                break
            rings.append(ring)
            unseen &= ~ring
        return rings

    def _walk_back(self, rings: Sequence[Bdd], moves: Sequence[_Move], goal: Bdd) -> list[Step]:
        steps, here = [], self._pick(rings[-1] & goal)
        for ring in reversed(rings[:-1]):
            target = self._point(here)
            here = self._pick(ring & self._image(target, moves, backward=True))
            steps.append(self._step(here, moves, target))
        return [here, *reversed(steps)]

    def _step(self, source: Step, moves: Sequence[_Move], goal: Bdd) -> Step:
        """A step into the goal, which must exist, with its events."""
        plant = self._space.plant
        reached = ((move, self._image(self._point(source), [move]) & goal) for move in moves)
        move, target = next((move, self._pick(pairs)) for move, pairs in reached if pairs.satisfiable())

        def events(place: int, here: State, there: State) -> list[str]:
            allowed = [side.events for side in move if side.place == place]
            return (
                [e for e, to in plant.moves(here) if to == there and e in allowed[0]] if allowed else [WAITS]
            )

        return next(
            target._replace(left_event=left, right_event=right)
            for left in events(LEFT, source.left, target.left)
            for right in events(RIGHT, source.right, target.right)
            if len(move) == 1 or plant.symbols[left] == plant.symbols[right]
        )

    def _pick(self, pairs: Bdd) -> Step:
        return Step(self._space.pick(pairs, LEFT), self._space.pick(pairs, RIGHT))

    def _point(self, step: Step) -> Bdd:
        return self._space.point(step.left, LEFT) & self._space.point(step.right, RIGHT)
