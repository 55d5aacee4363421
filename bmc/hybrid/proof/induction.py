"""Proving safety for all time: each loop is cut by an inductive invariant, each ODE solved or bounded.

Runs are over-approximated throughout, so success is a proof and failure shows nothing. A loop's invariant is
the largest inductive subset of some candidates (Houdini): first its annotation, then also what is to be
proved and what is known on entry.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from bmc.hybrid.model import Model
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.formulas import both, compare, conjuncts, names, substitute
from encoders.hybrid.logic.syntax import (
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Loop,
    Ode,
    Program,
    old,
    statements,
    written,
)
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.programs.domain import between
from encoders.hybrid.programs.execution import Execution, Path
from encoders.hybrid.programs.flow import Flow

_MOST_PATHS = 32


class _Search(IntEnum):
    """How much is guessed, beyond what the model's annotations and goals say."""

    NOTHING = 0
    FLOWS = 1
    INITIAL = 2
    CONDITIONS = 3


@dataclass(frozen=True)
class Proof:
    proved: bool
    notes: Sequence[str]
    """The invariants that were used, or what could not be shown."""


def prove(model: Model, prover: Prover) -> Proof:
    """Goes on, with more time for each query, for as long as an undecided query may be what is missing."""
    while True:
        attempts = []
        for search in _Search:
            attempts.append(proof := _Induction(model, prover, search).proof())
            if proof.proved:
                return proof
        if not prover.undecided:
            return attempts[0]
        prover.try_harder()


class _Induction(Execution):
    def __init__(self, model: Model, prover: Prover, search: _Search) -> None:
        # Few paths are best proved one by one. With many, each choice stays a disjunction of its own, so that
        # a query can leave out those that do not concern it.
        super().__init__(width=_MOST_PATHS if _paths(model.program) <= _MOST_PATHS else 1, guard=False)
        self._model = model
        self._prover = prover
        self._search = search
        self._goals: list[Formula] = list(conjuncts(model.safe))
        self._notes: dict[object, list[str]] = {}

    def proof(self) -> Proof:
        ends = self.run(self._model.program, [Path().assuming(self._model.init)])
        open_goal = next((goal for goal in conjuncts(self._model.safe) if not self._always(ends, goal)), None)
        notes = [line for lines in self._notes.values() for line in lines]
        if open_goal is not None:
            notes.append(f"Not shown at the end: {formula_text(open_goal)}")
        return Proof(open_goal is None, notes)

    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        inside = substitute(domain, flow.now)
        path = path.assuming(inside).storing(flow.now)
        if self._search:
            path = path.assuming(between(flow.solved_part(inside), flow.time).necessary)
        if not flow.unsolved:
            return path
        motion = Motion(self._prover, flow, path.facts)
        for claim in ode.claims:
            if not motion.cut(flow.claim(ode, claim)):
                self._notes[claim] = [f"Not shown along its ODE, and so not used: {formula_text(claim)}"]
        if self._search:
            motion.explore()
        if self._search or not ode.claims:
            motion.pursue(path.at_end(goal) for goal in self._goals)
        return path.assuming(*motion.learnt)

    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]:
        """`old(x)` is one more variable, set on entry. An enclosing loop gets its own back afterwards."""
        if not paths:
            return []
        mentioned = names(*loop.claims)
        recalled = [name for name in self._model.variables if old(name) in mentioned]
        entries = [path.storing({old(name): path.value(name) for name in recalled}) for path in paths]
        return [
            head.storing({old(name): path.value(old(name)) for name in recalled})
            for path, head in zip(paths, self._heads(loop, entries), strict=True)
        ]

    def _heads(self, loop: Loop, paths: list[Path]) -> list[Path]:
        """Each path after any number of iterations, with an invariant that has been proved."""
        claimed, outer = conjuncts(both(*loop.claims)), self._goals
        wanted = claimed if loop.claims and self._search < _Search.INITIAL else (*claimed, *outer)
        candidates = list(dict.fromkeys((*wanted, *self._guesses(loop))))
        invariant = [candidate for candidate in candidates if self._always(paths, candidate)]
        failures = {part: "on entry to the loop" for part in wanted if part not in invariant}
        while True:
            heads = [self._anywhere(path, loop, invariant) for path in paths]
            self._goals = invariant
            ends = self.run(loop.body, heads)
            if not (lost := [part for part in invariant if not self._always(ends, part)]):
                break
            failures |= {part: "after an iteration" for part in lost if part in wanted}
            invariant = [part for part in invariant if part not in lost]
        self._goals = outer
        self._notes[loop] = [
            f"Loop invariant: {formula_text(both(*invariant))}",
            *(
                f"Not shown {failures[part]}: {formula_text(part)}"
                for part in claimed or outer
                if part in failures
            ),
        ]
        return heads

    def _guesses(self, loop: Loop) -> list[Formula]:
        """The initial condition; last of all the loop's conditions, and equations weakened to bounds."""
        if self._search < _Search.INITIAL:
            return []
        changed, found = written(loop.body), list(conjuncts(self._model.init))
        if self._search is _Search.CONDITIONS:
            for statement in statements(loop.body):
                if isinstance(statement, Ode | Assume):
                    found += conjuncts(
                        statement.domain if isinstance(statement, Ode) else statement.condition
                    )
            for part in conjuncts(self._model.init):
                if isinstance(part, Compare) and part.relation == "=":
                    found += (compare(part.left, ">=", part.right), compare(part.left, "<=", part.right))
        return [part for part in found if not names(part).isdisjoint(changed)]

    def _anywhere(self, path: Path, loop: Loop, invariant: Sequence[Formula]) -> Path:
        """The path after any number of iterations. What was known of values now overwritten is dropped."""
        moved = path.storing({name: self.fresh(name) for name in written(loop.body)})
        live = names(*(compare(moved.value(v), "=") for v in (*self._model.variables, *moved.store)))
        facts = tuple(fact for fact in path.facts if self._search >= _Search.INITIAL or names(fact) <= live)
        return Path(facts, moved.store).assuming(*map(moved.at_end, invariant))

    def _always(self, paths: Sequence[Path], formula: Formula) -> bool:
        return all(self._prover.proves(path.facts, path.at_end(formula)) for path in paths)


def _paths(program: Program) -> int:
    match program:
        case Block(steps):
            return math.prod(map(_paths, steps))
        case Choice(branches):
            return sum(map(_paths, branches))
        case Loop(body):
            return _paths(body)
    return 1
