"""Proving safety for all time: each loop is cut by an inductive invariant, each ODE solved or bounded.

Runs are over-approximated throughout, so success is a proof and failure shows nothing. A loop's invariant is
the largest inductive subset of some candidates (Houdini): first its annotation, then also what is to be
proved and what is known on entry.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from typing import Any

from bmc.hybrid.model import Model
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    defined,
    either,
    guarded,
    names,
    stem,
    substitute,
)
from encoders.hybrid.logic.stored import stored
from encoders.hybrid.logic.syntax import (
    Assign,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Loop,
    Name,
    Ode,
    Or,
    Program,
    Term,
    old,
    statements,
    written,
)
from encoders.hybrid.logic.text import shown
from encoders.hybrid.programs.abstraction import Abstraction, Detail
from encoders.hybrid.programs.execution import Path
from encoders.hybrid.programs.flow import Flow, has_unsolved

_MOST_PATHS = 32
_SECONDS_FOR_SYNTHESIS = 4.0


class _Search(IntEnum):
    """How much is guessed, beyond what the model's annotations and goals say."""

    NOTHING = 0
    FLOWS = 1
    INITIAL = 2
    CONDITIONS = 3
    SYNTHESIS = 4


@dataclass(frozen=True)
class Proof:
    proved: bool
    notes: Sequence[str]
    """The invariants that were used, or what could not be shown."""
    certificate: Mapping[str, Any]
    invariants: Mapping[Loop, Formula]


def prove(model: Model, prover: Prover, rounds: float = math.inf) -> Proof:
    """Goes on, with more time for each query, for as long as an undecided query may be what is missing."""
    searches = list(_Search)[: None if has_unsolved(model.program) else _Search.SYNTHESIS]
    while True:
        attempts = []
        for search in searches:
            attempts.append(proof := _Induction(model, prover, search).proof())
            if proof.proved:
                return proof
        if not prover.undecided or (rounds := rounds - 1) <= 0:
            return attempts[0]
        prover.try_harder()


class _Induction(Abstraction):
    def __init__(self, model: Model, prover: Prover, search: _Search) -> None:
        # Few paths are best proved one by one. With many, each choice stays a disjunction of its own, so that
        # a query can leave out those that do not concern it.
        paths = _MOST_PATHS if _paths(model.program) <= _MOST_PATHS else 1
        super().__init__(model.variables, Detail(paths, search > _Search.NOTHING, search >= _Search.INITIAL))
        self._model = model
        self._prover = prover
        self._search = search
        self._stage = prover.budget.of_cpu(_SECONDS_FOR_SYNTHESIS * prover.effort)
        self._goals: list[Formula] = list(conjuncts(guarded(model.safe)))
        self._guards = set(self._goals).difference(conjuncts(model.safe))
        self._notes: dict[object, list[str]] = {}
        self._invariants: dict[Loop, Formula] = {}
        self._steps: list[dict[str, Any] | Formula] = []
        """The certificate so far. A formula stands for a division that was not shown to have a value."""

    def proof(self) -> Proof:
        ends = self.run(self._model.program, [Path().assuming(self.condition(self._model.init))])
        notes = [line for lines in self._notes.values() for line in lines]
        open_goals = itertools.chain(
            (step for step in self._steps if not isinstance(step, dict)),
            (goal for goal in self._goals if not self._always(ends, goal)),
        )
        if (goal := next(open_goals, None)) is not None:
            where = (
                ", without which a term has no value"
                if goal in (*self._guards, *self._steps)
                else " at the end"
            )
            notes.append(f"Not shown{where}: {shown(goal)}")
        certificate = {"entry": self._model.name, "detail": asdict(self._detail), "steps": self._steps}
        return Proof(goal is None, notes, certificate, self._invariants)

    def demand(self, path: Path, term: Term) -> Path:
        if not self._always([path], defined(term)):
            self._steps.append(defined(term))
        return path

    def is_shown(self, path: Path, formula: Formula) -> bool:
        self._steps.append({"defined": (proved := self._always([path], formula))})
        return proved

    def lemmas(self, ode: Ode, flow: Flow, path: Path) -> Sequence[Formula]:
        motion = Motion(self._prover, flow, path.facts)
        for claim in ode.claims:
            if not motion.cut(flow.claim(ode, claim)):
                self._notes[claim] = [f"Not shown along its ODE, and so not used: {shown(claim)}"]
        if self._search:
            motion.explore()
        if self._search or not ode.claims:
            needed = conjuncts(defined(*(rate for _, rate in ode.rates)))
            unknown = [part for part in needed if not self._always([path], part)]
            goals = [path.at_end(goal) for goal in (*unknown, *self._goals)]
            motion.pursue([g for g in goals if not (self._search and self._prover.proves(motion.known, g))])
        if self._search is _Search.SYNTHESIS:
            from bmc.hybrid.proof.synthesis import synthesize

            motion.keep_signs()
            found = synthesize(motion, [path.at_end(goal) for goal in self._goals], self._prover, self._stage)
            self._notes[ode] = [f"{kind}: {_in_variables(lemma, flow)}" for kind, lemma in found]
        self._steps.append({"lemmas": [[stored(lemma), rule] for lemma, rule in motion.lemmas]})
        return [part for lemma, _ in motion.lemmas for part in conjuncts(lemma)]

    def heads(self, loop: Loop, paths: list[Path]) -> list[Path]:
        claimed, outer = conjuncts(both(*loop.claims)), self._goals
        wanted = claimed if loop.claims and self._search < _Search.INITIAL else (*claimed, *outer)
        candidates = list(dict.fromkeys((*wanted, *self._guesses(loop))))
        invariant = [candidate for candidate in candidates if self._always(paths, candidate)]
        failures = {part: "on entry to the loop" for part in wanted if part not in invariant}
        symbols, steps = self.symbols, len(self._steps)
        guessed = [part for part in outer if part not in claimed]
        while True:
            standing, invariant = invariant, self._without_implied(invariant, guessed)
            # The round that succeeds must name its symbols as the certificate's checker will.
            self.symbols, self._steps[steps:] = symbols, [{"invariant": list(map(stored, invariant))}]
            heads = [self.anywhere(path, loop, invariant) for path in paths]
            self._goals = invariant
            ends = self.run(loop.body, heads)
            if not (lost := [part for part in invariant if not self._always(ends, part)]):
                break
            failures |= {part: "after an iteration" for part in lost if part in wanted}
            invariant = [part for part in standing if part not in lost]
        self._goals = outer
        # A loop that is met twice has only what both invariants share.
        earlier = conjuncts(self._invariants.get(loop, both(*invariant)))
        self._invariants[loop] = both(*(part for part in invariant if part in earlier))
        self._notes[loop] = [
            f"Loop invariant: {shown(both(*(part for part in invariant if part not in self._guards)))}",
            *(f"Not shown {failures[part]}: {shown(part)}" for part in claimed or outer if part in failures),
        ]
        return heads

    def _without_implied(self, invariant: list[Formula], goals: Sequence[Formula]) -> list[Formula]:
        """A goal that the other candidates imply need not be followed through the loop, which can be hard."""
        for goal in goals if self._search >= _Search.INITIAL else ():
            rest = [part for part in invariant if part != goal]
            if rest != invariant and self._prover.proves([self._model.assumptions, *rest], goal):
                invariant = rest
        return invariant

    def _guesses(self, loop: Loop) -> list[Formula]:
        """Candidates from the initial condition, and at later levels from tests, domains and equations."""
        if self._search < _Search.INITIAL:
            return []
        changed, found = written(loop.body), list(conjuncts(self._model.init))
        if not loop.claims:
            found += _excused(self._goals, [part for part in found if not names(part).isdisjoint(changed)])
        for statement in statements(loop.body):
            if isinstance(statement, Assign) and statement.value is not None:
                found += conjuncts(defined(statement.value))
        if self._search >= _Search.CONDITIONS:
            for statement in statements(loop.body):
                if isinstance(statement, Ode | Assume):
                    found += conjuncts(
                        statement.domain if isinstance(statement, Ode) else statement.condition
                    )
            for part in conjuncts(self._model.init):
                if isinstance(part, Compare) and part.relation == "=":
                    found += (compare(part.left, ">=", part.right), compare(part.left, "<=", part.right))
        return [part for part in found if not names(part).isdisjoint(changed)]

    def _always(self, paths: Sequence[Path], formula: Formula) -> bool:
        return all(self._prover.proves(path.facts, path.at_end(formula)) for path in paths)


def _excused(goals: Sequence[Formula], facts: Sequence[Formula]) -> Iterator[Formula]:
    """For a goal `A | B` and an initial fact F about the same variables, the candidate `A | F`.

    A robot that must be "stopped, or apart" is usually "stopped, or a braking distance apart".
    """
    for goal in (goal for goal in goals if isinstance(goal, Or)):
        for excuse, fact in itertools.product(goal.parts, facts):
            simplest = all(len(names(excuse)) <= len(names(part)) for part in goal.parts)
            if simplest and names(excuse) < names(goal) & names(fact):
                texts = (shown(p) if isinstance(p, Compare) else f"({shown(p)})" for p in (excuse, fact))
                yield replace(either(excuse, fact), text=" | ".join(texts))


def _in_variables(lemma: Formula, flow: Flow) -> str:
    """With x for a variable's value along the motion, and old(x) for its first."""
    now = {symbol: Name("time" if symbol == flow.time else stem(symbol)) for symbol in names(lemma)}
    first = {x.name: Name(old(stem(s))) for s, x in flow.origin.items() if isinstance(x, Name)}
    return shown(substitute(lemma, now | first))


def _paths(program: Program) -> int:
    match program:
        case Block(steps):
            return math.prod(map(_paths, steps))
        case Choice(branches):
            return sum(map(_paths, branches))
        case Loop(body):
            return _paths(body)
    return 1
