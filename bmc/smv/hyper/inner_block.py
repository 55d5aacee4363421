"""Looks for a partner of given runs without a solver, by going through the inner runs' states one by one.

A node is a step of the runs, a state of each partner, and the subformulas still owed. On a lasso, a partner
is a cycle of nodes that meets each fairness condition and puts off no eventuality for ever.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

from bmc.smv.language.model import Model
from bmc.smv.semantics.cycles import Edge, on_fair_cycles
from bmc.smv.semantics.enumeration import Explorer, TooLarge
from bmc.smv.semantics.evaluate import Frame, State, Unassigned
from bmc.smv.semantics.runs import Run
from encoders.smv.expr import Expr, Variable, leaves
from encoders.smv.types import Value
from encoders.temporal.formula import Formula, Op, atoms

_NODE_WORK = 8

Owed: TypeAlias = frozenset[Formula[Expr]]
Ways: TypeAlias = set[tuple[Owed, Owed]]
Frozen: TypeAlias = tuple[tuple[Variable, Value], ...]


class _Node(NamedTuple):
    step: int
    states: tuple[Frozen, ...]
    owed: Owed


class _Move(NamedTuple):
    now: Frozen
    following: Frozen
    true: frozenset[Expr]
    """The fairness conditions, and the requests and responses, that it meets."""


class _Edge(NamedTuple):
    source: _Node
    target: _Node
    true: frozenset[Expr]
    put_off: Owed


class InnerSearch:
    def __init__(self, models: Sequence[Model], matrix: Formula[Expr], work: int) -> None:
        """The matrix is in negation normal form. `work` counts operators evaluated, roughly."""
        self._models, self._matrix, self._left = models, matrix, work
        self._explorers = [Explorer(model, work) for model in models]
        self._read = leaves(atoms(matrix))
        self._moves: dict[tuple[int, Frozen], list[_Move]] = {}
        self.dies: int | None = None
        """If there is no partner: the step at which the last candidate fails, unless some never do."""

    def finds_partner(self, run: Run) -> bool:
        """Whether some inner runs satisfy the matrix with this lasso, or outlast this prefix.

        May raise `TooLarge`.
        """
        pairs = zip(self._models, self._explorers, strict=True)
        starts = [[_frozen(model, state) for state in explorer.initial()] for model, explorer in pairs]
        self._spend(_NODE_WORK * math.prod(map(len, starts)))
        queue = [_Node(0, states, frozenset([self._matrix])) for states in product(*starts)]
        seen, edges = set(queue), []
        for node in queue:
            if node.step == len(run.states) or (not node.owed and all(m.plainly_fair for m in self._models)):
                return True
            for edge in self._edges(node, run):
                edges.append(edge)
                if edge.target not in seen:
                    seen.add(edge.target)
                    queue.append(edge.target)
        if run.loop is None or all(edge.source.step < edge.target.step for edge in edges):
            self.dies = max((node.step for node in queue), default=0)
            return False
        return self._has_fair_cycle(edges)

    def _edges(self, node: _Node, run: Run) -> Iterator[_Edge]:
        step = node.step + 1 if node.step + 1 < len(run.states) or run.loop is None else run.loop

        @cache
        def ways(values: tuple[Frozen, ...]) -> Ways:
            frame = Frame({**run.states[node.step], **{k: v for state in values for k, v in state}})
            found = self._all([self._ways(part, frame, {}) for part in node.owed])
            self._spend(frame.work)
            return found

        # Most candidates fail on their states alone, and listing their moves would be nearly all the work.
        with suppress(Unassigned):
            if not ways(node.states):
                return
        for moves in product(*(self._moves_from(*entry) for entry in enumerate(node.states))):
            possible = ways(tuple(move.now for move in moves))
            following, true = tuple(m.following for m in moves), frozenset().union(*(m.true for m in moves))
            self._spend(_NODE_WORK * (1 + len(possible)))
            for owed, put_off in possible:
                yield _Edge(node, _Node(step, following, owed), true, put_off)

    def _moves_from(self, number: int, state: Frozen) -> list[_Move]:
        if (number, state) not in self._moves:
            model = self._models[number]
            fairness = [
                each.expr for each in (*model.justice, *(c for pair in model.compassion for c in pair))
            ]
            read = [leaf for leaf in self._read if leaf.detail in model.variables]
            moves = (
                _Move(
                    tuple((leaf.detail, frame.value(leaf)) for leaf in read),
                    _frozen(model, frame.following),
                    frozenset(filter(frame.value, fairness)),
                )
                for frame in self._explorers[number].steps(dict(state), (*read, *fairness))
            )
            self._moves[number, state] = list(dict.fromkeys(moves))
        return self._moves[number, state]

    def _ways(self, part: Formula[Expr], frame: Frame, known: dict[Formula[Expr], Ways]) -> Ways:
        """Each way to satisfy a formula now: what is then owed of the next step, and the untils put off."""
        if part not in known:
            nothing: Owed = frozenset()
            if part.op in (Op.ATOM, Op.NOT):
                atom = (part.args[0] if part.args else part).atom
                assert atom is not None
                known[part] = {(nothing, nothing)} if frame.value(atom) == (part.op is Op.ATOM) else set()
            elif part.op is Op.NEXT:
                known[part] = {(frozenset(part.args), nothing)}
            else:
                args, itself = [self._ways(arg, frame, known) for arg in part.args], frozenset([part])
                if part.op is Op.UNTIL:
                    known[part] = args[1] | self._all([args[0], {(itself, itself)}])
                elif part.op is Op.RELEASE:
                    known[part] = self._all([args[1], args[0] | {(itself, nothing)}])
                else:
                    known[part] = self._all(args) if part.op in (Op.AND, Op.TRUE) else set().union(*args)
        return known[part]

    def _all(self, choices: Sequence[Ways]) -> Ways:
        ways: Ways = {(frozenset(), frozenset())}
        for more in choices:
            self._spend(len(ways) * len(more))
            ways = {(a | c, b | d) for a, b in ways for c, d in more}
        return ways

    def _has_fair_cycle(self, edges: list[_Edge]) -> bool:
        justice = [each.expr for model in self._models for each in model.justice]
        compassion = [(p.expr, q.expr) for model in self._models for p, q in model.compassion]
        untils = {part for edge in edges for part in edge.put_off}
        # A step meets an eventuality unless it puts it off.
        graph = (Edge(edge.source, edge.target, edge.true | (untils - edge.put_off)) for edge in edges)
        return bool(on_fair_cycles(graph, [*justice, *untils], compassion))

    def _spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise TooLarge


def _frozen(model: Model, state: State) -> Frozen:
    return tuple((variable, state[variable]) for variable in model.variables if variable.section != "IVAR")
