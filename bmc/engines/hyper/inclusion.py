"""Quantifier alternation on finite systems, decided for all time by the subset construction.

A node pairs states of the earlier traces with all the inner runs that still satisfy the matrix. Where the
inner runs have no eventuality, the outer runs win just when that set can become empty. Otherwise the sets are
kept as Safra trees, and the explored graph becomes an automaton for "there is no partner", which the block
before reads in turn.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

from bmc.engines import subsets
from bmc.engines.answer import Run
from bmc.engines.bdd.fixpoints.fair import Fairness, Hull, fair_hull, fair_lasso
from bmc.engines.bdd.fixpoints.reach import Reach
from bmc.engines.bdd.fixpoints.search import Rings, leading_to, walk_back
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.ordering.static import arrangements
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget
from bmc.engines.hyper import safra
from bmc.engines.hyper.inner_block import InnerBlock, Letter
from bmc.engines.hyper.outcome import Outcome
from bmc.engines.hyper.simulation import simulates
from bmc.engines.subsets import Node
from encoders.temporal.bounded import Semantics, accepting
from encoders.temporal.hyper import HyperFormula
from encoders.temporal.parity import Edge, complement
from encoders.transition.system import System, Term, compose

_METHOD = "subset construction"


class _Traces:
    """A system's machine, and which of its states lie on a fair path."""

    def __init__(self, machine: Machine, budget: Budget) -> None:
        self.machine, system = machine, machine.system
        self.live = machine.space.true
        self._hull: tuple[Machine, Hull] | None = None
        if not system.total or system.has_fairness:
            reach = Reach(machine)
            reachable, confined = reach.states(budget), reach.confined(budget)
            hull = fair_hull(confined, Fairness.of(confined), reachable, budget)
            self.live, self._hull = leading_to(confined, hull.states, reachable, budget), (confined, hull)

    def lasso(self, starts: Bdd, budget: Budget) -> Run | None:
        """A fair lasso from one of these states; None also if every run goes on fairly anyway."""
        if self._hull is None:
            return None
        machine, hull = self._hull
        return fair_lasso(
            machine, Fairness.of(machine), hull, Rings(machine, starts & self.live, self.live), budget
        )


class Inclusion:
    """For two blocks or more. A call that runs out of time leaves its images for the next."""

    def __init__(self, formula: HyperFormula, order: tuple[str, ...]) -> None:
        self._formula = formula
        whole = replace(formula.whole, order=order)
        self._space = Space(whole, next(arrangements(whole, formula.atoms)))
        self._game: tuple[_Traces, InnerBlock, Bdd] | None = None
        self._bounded: dict[Semantics, tuple[Machine, InnerBlock, Term]] = {}

    def prefers_strategy(self, budget: Budget) -> bool:
        return self._innermost(budget)[1].is_wide

    def by_strategy(self, budget: Budget) -> Outcome:
        """Look for a strategy that gives every outer run a partner. Finding none decides nothing."""
        earlier, inner, _ = self._innermost(budget)
        if len(self._formula.blocks) == 2 and simulates(earlier.machine, earlier.live, inner, budget):
            return Outcome(False, "a strategy that answers each step")
        return Outcome(None, "no strategy answers each step")

    def by_subsets(self, budget: Budget) -> Outcome:
        earlier, inner, safe = self._innermost(budget)
        systems = self._formula.systems
        for level in range(len(systems) - 2, 0, -1):
            _, automaton = self._determinise(earlier, inner, safe, budget, level)
            inner, safe = InnerBlock(self._space, systems[level], automaton, budget), self._space.false
            earlier = _Traces(Machine(self._space, compose(systems[:level]), budget), budget)
        if not inner.justice:
            found = self._until_empty(earlier.machine, earlier.live, inner, safe, budget)
            return self._emptied(earlier, inner, found, budget) if found.path else Outcome(False, _METHOD)
        found, automaton = self._determinise(earlier, inner, safe, budget, 0)
        if found.path:
            return self._emptied(earlier, inner, found, budget)
        self._space.add(automaton.variables)
        watched = _Traces(Machine(self._space, compose([earlier.machine.system, automaton]), budget), budget)
        run = watched.lasso(watched.machine.init, budget)
        return Outcome(run is not None, f"{_METHOD} and fair cycles", run)

    def bounded(self, semantics: Semantics, bound: int, budget: Budget) -> bool:
        """With two blocks: whether the outer runs win when the matrix is read under this semantics."""
        formula, space = self._formula, self._space
        if semantics not in self._bounded:
            automaton = formula.automaton(formula.matrix, "bounded")
            last = accepting(automaton, semantics, formula.halted)
            block = replace(formula.systems[1], justice=(), compassion=())
            inner = InnerBlock(space, block, automaton.system, budget, [last])
            self._bounded[semantics] = Machine(space, formula.systems[0], budget), inner, last
        machine, inner, last = self._bounded[semantics]
        if formula.whole.total:
            # With no deadlock an empty set settles it, and a node need not be explored at every step.
            if self._until_empty(
                machine, space.true, inner, space.false, budget, bound + (not inner.is_wide)
            ).path:
                return True
            if semantics is Semantics.OPT:
                return False

        def successors(node: Node[Bdd]) -> Iterator[tuple[Bdd, Node[Bdd]]]:
            step = cast(int, node.key)
            for letter, states in inner.letters(node.outer) if step <= bound else ():
                if step == bound:
                    yield states, Node(states, node.inner & inner.given(last, letter), step + 1)
                else:
                    left = inner.after(node.inner, letter, budget)
                    yield states, Node(machine.image(states, budget), left, step + 1)

        def is_goal(node: Node[Bdd]) -> bool:
            return node.key == bound + 1 and not node.inner.satisfiable()

        return bool(self._search(Node(machine.init, inner.init, 0), successors, is_goal, budget).path)

    def _innermost(self, budget: Budget) -> tuple[_Traces, InnerBlock, Bdd]:
        """The traces before the last block, that block, and its states that satisfy the matrix for good."""
        if self._game is None:
            formula, space = self._formula, self._space
            *before, block = formula.systems
            earlier, matrix = formula.prophesied() if len(before) == 1 else (compose(before), formula.matrix)
            automaton = formula.automaton(matrix)
            space.add(earlier.variables)
            inner = InnerBlock(space, block, automaton.system, budget)
            safe = space.term(automaton.settled) & _Traces(inner.machine, budget).live
            self._game = _Traces(Machine(space, earlier, budget), budget), inner, safe
        return self._game

    def _until_empty(
        self,
        machine: Machine,
        live: Bdd,
        inner: InnerBlock,
        safe: Bdd,
        budget: Budget,
        depth: int | None = None,
    ) -> subsets.Outcome[Bdd, Bdd]:
        def successors(node: Node[Bdd]) -> Iterator[tuple[Bdd, Node[Bdd]]]:
            age = 0 if depth is None else node.age + 1
            for letter, states in () if node.age == depth else inner.letters(node.outer):
                if not ((left := inner.after(node.inner, letter, budget)) & safe).satisfiable():
                    yield states, Node(machine.image(states, budget) & live, left, age=age)

        start = Node(machine.init & live, inner.init)
        return self._search(start, successors, partial(_is_lost, inner), budget)

    def _determinise(
        self, earlier: _Traces, inner: InnerBlock, safe: Bdd, budget: Budget, level: int
    ) -> tuple[subsets.Outcome[Bdd, Bdd], System]:
        """The automaton for "there is no partner". At level 0 the search stops if none is left."""
        machine, env = earlier.machine, earlier.machine.system.env
        conditions = inner.justice or (env.formula_manager.TRUE(),)
        numbers = {(start := safra.planted(inner.init)): 0}
        steps: dict[tuple[safra.Tree, Letter], tuple[safra.Tree, int | None]] = {}
        guards: dict[Edge, list[Term]] = defaultdict(list)

        def after(letter: Letter, states: Bdd, condition: int | None) -> Bdd:
            return inner.after(states, letter, budget, None if condition is None else conditions[condition])

        def successors(node: Node[Bdd]) -> Iterator[tuple[Bdd, Node[Bdd]]]:
            tree = cast(safra.Tree, node.key)
            for letter, states in inner.letters(node.outer):
                if is_new := (tree, letter) not in steps:
                    steps[tree, letter] = safra.grown(tree, partial(after, letter), len(conditions))
                target, priority = steps[tree, letter]
                left = target[0].states if target else self._space.false
                if not (left & safe).satisfiable():
                    if is_new:
                        edge = Edge(numbers[tree], numbers.setdefault(target, len(numbers)), priority)
                        guards[edge].append(inner.guard(letter))
                    yield states, Node(machine.image(states, budget) & earlier.live, left, target)

        first = Node(machine.init & earlier.live, inner.init, start)
        found = self._search(first, successors, lambda node: level == 0 and _is_lost(inner, node), budget)
        return found, complement(env, {} if found.path else guards, f"unmatched{level}")

    def _search(
        self,
        start: Node[Bdd],
        successors: Callable[[Node[Bdd]], Iterable[tuple[Bdd, Node[Bdd]]]],
        is_goal: Callable[[Node[Bdd]], bool],
        budget: Budget,
    ) -> subsets.Outcome[Bdd, Bdd]:
        """Search the subset construction. Each step is labelled with the outer states that take it."""
        construction = subsets.Construction(
            subsets.bdd_sets(self._space.manager.num_vars()), [start], successors, is_goal
        )
        return subsets.search([construction], budget)

    def _emptied(
        self, outer: _Traces, inner: InnerBlock, found: subsets.Outcome[Bdd, Bdd], budget: Budget
    ) -> Outcome:
        machine, end = outer.machine, found.path[-1]
        last = machine.state_of(machine.pick(inner.unanswered(end.outer, end.inner)))
        *steps, _ = walk_back(machine, found.labels, last, self._space.true, budget)
        # An empty set was emptied by the letter of the step before.
        prefix = (*steps, last) if end.inner.satisfiable() or not steps else tuple(steps)
        run = Run(prefix)
        if (onward := outer.lasso(machine.point(last), budget)) and onward.loop is not None:
            run = Run((*steps, *onward.steps), len(steps) + onward.loop)
        return Outcome(True, _METHOD, run, len(prefix) - 1 if len(self._formula.blocks) == 2 else None)


def _is_lost(inner: InnerBlock, node: Node[Bdd]) -> bool:
    return inner.unanswered(node.outer, node.inner).satisfiable()
