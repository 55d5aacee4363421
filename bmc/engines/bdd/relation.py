"""A system's transition relation as clusters of conjuncts, with images by early quantification.

A set of states depends on state variables alone. A set of *steps* may depend on the inputs too.
"""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bmc.engines.bdd.manager import Bdd, and_exists
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget, OutOfTime
from encoders.transition.system import System, Term, Valuation, Value

CLUSTER_NODES = 3000
CONFINED_NODES = 500_000
_SHORT_SEARCH = 8
"""Images."""
_JOINED_GROWTH = 4


@dataclass(frozen=True)
class Conjunct:
    bdd: Bdd
    now: frozenset[str]
    next: frozenset[str]


@dataclass(frozen=True)
class _Stage:
    cluster: Bdd
    finished: Bdd
    """The cube of the variables that no later stage mentions."""


class _Product:
    """A relational product in stages. One that runs out of time goes on from there when it is asked again."""

    def __init__(self, space: Space, stages: list[_Stage]) -> None:
        self._space, self._stages = space, stages
        self.clusters = [stage.cluster for stage in stages]
        self._unfinished: dict[Bdd, tuple[int, Bdd]] = {}

    def apply(self, operand: Bdd, budget: Budget | None) -> Bdd:
        done, result = self._unfinished.pop(operand, (0, operand))
        for index in range(done, len(self._stages)):
            if budget is not None and budget.remaining() <= 0:
                self._unfinished[operand] = index, result
                raise OutOfTime
            result = and_exists(result, self._stages[index].cluster, self._stages[index].finished)
            self._space.tidy()
        return result


class Machine:
    """The system's variables must be among those of the space."""

    def __init__(self, space: Space, system: System, budget: Budget | None = None) -> None:
        budget = budget or Budget()
        self.space, self.system = space, system
        self.names = tuple(v.name for v in system.variables if v.next is not None)
        """The state variables."""
        self.inputs = tuple(v.name for v in system.variables if v.next is None)

        def conjuncts(terms: Sequence[Term]) -> list[Conjunct]:
            parts = space.structure.parts(terms)
            return [Conjunct(space.term(part.term, budget), part.now, part.next) for part in parts]

        self._invar = conjuncts(system.invar)
        self.init = space.conjunction(conjunct.bdd for conjunct in conjuncts(system.init))
        for conjunct in self._invar:
            self.init &= conjunct.bdd
        self.conjuncts = conjuncts(system.trans)
        """The whole relation, with the invariants of the next state."""
        self.conjuncts += [Conjunct(space.prime_few(c.bdd, c.now), frozenset(), c.now) for c in self._invar]
        self._clusters = _cluster(space, self.conjuncts, budget)
        self._products: dict[tuple[bool, bool], _Product] = {}
        self._whole: Bdd | None = None
        """The relation in one piece and without the inputs, if that is small."""
        self._images = 0
        self.unfinished: dict[Hashable, tuple[Bdd, Bdd]] = {}
        """How far each fixpoint had got when its turn ended."""
        self._joined = False
        self.shortcut: Callable[[Bdd, Bdd, Budget], Bdd] | None = None
        """Given a goal and a set of states, quickly adds to the goal some that lead to it within the set."""

    @cached_property
    def states(self) -> Bdd:
        """Every state, reachable or not."""
        return self.space.conjunction(conjunct.bdd for conjunct in self._invar)

    def confined(self, states: Bdd, budget: Budget) -> "Machine":
        """The same machine, for steps from these states alone.

        Most of a relation speaks of states that are never reached, and preimages drown in them. Without
        those it is often small enough to keep in one piece.
        """
        if self.shortcut:
            return self
        relation, limit = states, CONFINED_NODES + 4 * states.node_count()
        for cluster in self._product(backward=False).clusters:
            budget.check()
            relation &= cluster
            if relation.node_count() > limit:
                return self
        confined = copy.copy(self)
        confined._clusters = [Conjunct(relation, frozenset(self.names + self.inputs), frozenset(self.names))]
        confined._products, confined.unfinished, confined._joined = {}, {}, True
        confined._whole = self._without_inputs(relation, limit)
        return confined

    def image(self, steps: Bdd, budget: Budget | None = None) -> Bdd:
        """The states that these steps lead to."""
        if (whole := self._in_one_piece(budget)) is not None and self.is_of_states(steps):
            return self.space.unprime(and_exists(steps, whole, self._state_cube))
        return self.space.unprime(self._product(backward=False).apply(steps, budget))

    def preimage(self, targets: Bdd, steps: Bdd | None = None, budget: Budget | None = None) -> Bdd:
        """The states from which one of `steps` (by default, any) leads into `targets`."""
        steps = self.states if steps is None else steps
        primed = self.space.prime(targets)
        if self.is_of_states(steps):
            if (whole := self._in_one_piece(budget)) is not None:
                return and_exists(primed, whole, self._next_cube) & steps
            return self.sources(primed, budget) & steps
        # Joining the steps to the targets first would multiply their sizes.
        return and_exists(
            self._product(backward=True, keep_inputs=True).apply(primed, budget), steps, self._input_cube
        )

    def is_of_states(self, steps: Bdd) -> bool:
        """Whether a set of steps leaves the inputs free."""
        return not self.inputs or steps.exists(self._input_cube) == steps

    def sources(self, transitions: Bdd, budget: Budget | None = None) -> Bdd:
        """The states that can take a transition of a set over states, inputs and next states."""
        return self._product(backward=True).apply(transitions, budget)

    def transition(self, state: Valuation, transitions: Bdd) -> list[Valuation]:
        """One such transition from a state, as the step and the state that it leads to; else nothing."""
        leaving = self.point(state) & transitions
        if not (successors := self.image(leaving)).satisfiable():
            return []
        after = self.state_of(self.pick(successors, near=state))
        leaving = and_exists(leaving, self.space.point(after, primed=True), self._next_cube)
        return [self.pick(self.steps_into(after, leaving), near=state), after]

    def steps_into(self, target: Valuation, steps: Bdd) -> Bdd:
        """Those of the steps that can lead to one given state."""
        point = self.space.point(self.state_of(target), primed=True)
        for cluster in self._clusters:
            steps &= and_exists(cluster.bdd, point, self._next_cube)
        return steps

    def pick(self, steps: Bdd, near: Valuation | None = None) -> dict[str, Value]:
        """A state and its inputs."""
        return self.space.pick(steps, (*self.names, *self.inputs), near)

    def state_of(self, step: Valuation) -> dict[str, Value]:
        return {name: step[name] for name in self.names}

    def point(self, step: Valuation) -> Bdd:
        """The set of the one state in which a step is taken."""
        return self.space.point(self.state_of(step))

    def _in_one_piece(self, budget: Budget | None) -> Bdd | None:
        """Tried once a search proves long. Where inputs choose who moves, it is smaller than its parts."""
        if budget is not None:
            budget.check()
        self.space.tidy()
        self.space.images += 1
        self._images += 1
        if self._images >= _SHORT_SEARCH and not self._joined:
            self._joined = True
            limit = _JOINED_GROWTH * sum(cluster.bdd.node_count() for cluster in self._clusters)
            relation = self.space.true
            for cluster in self._clusters:
                if (relation := relation & cluster.bdd).node_count() > limit:
                    return None
            self._whole = self._without_inputs(relation, limit)
        return self._whole

    def _without_inputs(self, relation: Bdd, limit: int) -> Bdd | None:
        """The relation with its inputs quantified away, or None if that takes more than so many nodes.

        Each bit can multiply the size, and an operation cannot be stopped, so they go one at a time.
        """
        space = self.space
        for bit in sorted(space.bits(self.inputs), key=space.manager.var_to_level):
            before = space.work
            relation = relation.exists(space.cube_of([bit]))
            if space.work - before > 2 * limit:
                return None
        return relation if relation.node_count() <= limit else None

    @cached_property
    def _state_cube(self) -> Bdd:
        return self.space.cube(self.names)

    @cached_property
    def _input_cube(self) -> Bdd:
        return self.space.cube(self.inputs)

    @cached_property
    def _next_cube(self) -> Bdd:
        return self.space.cube((), self.names)

    def _product(self, backward: bool, keep_inputs: bool = False) -> _Product:
        if (key := (backward, keep_inputs)) not in self._products:
            doomed = {(name, backward) for name in self.names}
            doomed |= {(name, False) for name in self.inputs if not keep_inputs}
            self._products[key] = self._schedule(doomed)
        return self._products[key]

    def _schedule(self, doomed: set[tuple[str, bool]]) -> _Product:
        """Order the clusters so that few variables are alive at once. Keys are (name, is it next?)."""
        bits = {name: len(self.space.bits([name])) for name in (*self.names, *self.inputs)}
        pending = [
            (cluster.bdd, {(name, False) for name in cluster.now} | {(name, True) for name in cluster.next})
            for cluster in self._clusters
        ]
        uses = dict.fromkeys(doomed, 0)
        for _, mentioned in pending:
            for key in mentioned & doomed:
                uses[key] += 1
        alive = {key for key in doomed if key[0] not in self.inputs}

        def cube(keys: Iterable[tuple[str, bool]]) -> Bdd:
            keys = list(keys)
            return self.space.cube(
                (n for n, primed in keys if not primed), (n for n, primed in keys if primed)
            )

        def gain(mentioned: set[tuple[str, bool]]) -> float:
            freed = sum(bits[key[0]] / uses[key] ** 2 for key in sorted(mentioned & doomed))
            return freed - sum(bits[name] for name, _ in mentioned - alive)

        stages = [_Stage(self.space.true, cube(key for key in doomed if not uses[key]))]
        while pending:
            cluster, mentioned = pending.pop(max(range(len(pending)), key=lambda i: gain(pending[i][1])))
            alive |= mentioned
            for key in mentioned & doomed:
                uses[key] -= 1
            stages.append(_Stage(cluster, cube(key for key in mentioned & doomed if not uses[key])))
        return _Product(self.space, stages[1:] if stages[1:] and stages[0].finished.valid() else stages)


def _cluster(space: Space, conjuncts: list[Conjunct], budget: Budget) -> list[Conjunct]:
    """Merge conjuncts that are neighbours in the variable order for as long as the result stays small."""

    def depth(conjunct: Conjunct) -> int:
        return max(map(space.level, conjunct.next or conjunct.now), default=0)

    clusters: list[Conjunct] = []
    for conjunct in sorted(conjuncts, key=depth, reverse=True):
        budget.check()
        space.tidy()
        if clusters and max(clusters[-1].bdd.node_count(), conjunct.bdd.node_count()) <= CLUSTER_NODES:
            last = clusters[-1]
            if (merged := last.bdd & conjunct.bdd).node_count() <= CLUSTER_NODES:
                clusters[-1] = Conjunct(merged, last.now | conjunct.now, last.next | conjunct.next)
                continue
        clusters.append(conjunct)
    return clusters
