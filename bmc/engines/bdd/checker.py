"""Invariants, CTL and LTL of one finite system, decided for all time with BDDs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from bmc.engines.answer import Answer
from bmc.engines.bdd.manager import TOO_LARGE
from bmc.engines.bdd.queries import Questions, Runs, States
from bmc.engines.bdd.workshop import Workshop
from bmc.engines.budget import Budget
from bmc.result import Scope, Verdict
from encoders.temporal.formula import Formula, atoms, invariant_of
from encoders.transition.structure import is_finite
from encoders.transition.system import System, Term

_REACHABILITY, _FIXPOINTS, _CYCLES = "BDD reachability", "BDD fixpoints", "BDD fair cycles"


class Checker:
    """Cheap to make. Questions share their work, and one that raises `OutOfTime` keeps most of its own."""

    def __init__(self, system: System, most_gates: Callable[[], float] = lambda: 0) -> None:
        """The proof of an invariant, `AG p` or `G p` comes with a certificate, if it has few enough gates."""
        self._system, self._most_gates = system, most_gates

    def invariant(self, term: Term, budget: Budget) -> Answer:
        """A term that mentions inputs or next values is judged on each step out of a reachable state."""
        return self._answer(
            lambda ask: _decided(_REACHABILITY, ask.invariant(term, budget)), [term], budget, term
        )

    def ctl(self, formula: Formula[Term], budget: Budget, witness: bool = False) -> Answer:
        """Decide a CTL formula. With `witness`, a proof has runs that show it, where runs can."""

        def decide(ask: Questions) -> Answer:
            answer = _decided(_FIXPOINTS, ask.ctl(formula, budget))
            if witness and answer.verdict is Verdict.HOLDS:
                runs = ask.tree((formula, True), budget)
                return replace(answer, runs=runs if runs and runs[0].shows else ())
            return answer

        return self._answer(decide, atoms(formula), budget, invariant_of(formula))

    def ltl(self, formula: Formula[Term], budget: Budget) -> Answer:
        return self._answer(
            lambda ask: _decided(_CYCLES, ask.ltl(formula, budget)),
            atoms(formula),
            budget,
            invariant_of(formula),
        )

    def deadlock(self, budget: Budget) -> Answer:
        """Violated, with a shortest run, if a state with no successor is reachable."""
        return self._answer(lambda ask: _decided(_REACHABILITY, ask.deadlock(budget)), [], budget)

    def consistency(self, budget: Budget) -> Answer:
        """Violated if there is "no initial state" or "no fair path", which is then the answer's method."""

        def decide(ask: Questions) -> Answer:
            if not ask.has_initial_state(budget):
                return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "no initial state")
            if not ask.has_fair_path(budget):
                return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "no fair path")
            return _decided(_CYCLES, ())

        return self._answer(decide, [], budget)

    def states(self, formula: Formula[Term], budget: Budget, limit: int) -> States | None:
        """The reachable states of a finite system that satisfy a CTL formula; None if they do not fit."""
        return self._workshop.ask(lambda ask: ask.states(formula, limit, budget), atoms(formula), budget)

    @cached_property
    def _workshop(self) -> Workshop:
        return Workshop(self._system)

    def _answer(
        self,
        decide: Callable[[Questions], Answer],
        terms: list[Term],
        budget: Budget,
        invariant: Term | None = None,
    ) -> Answer:
        def certified(ask: Questions) -> Answer:
            ask.inductive = None
            if (answer := decide(ask)).is_proof and invariant is not None:
                return replace(answer, certificate=ask.certificate(invariant, self._most_gates()))
            return answer

        if not is_finite(self._system):
            return Answer(Verdict.UNKNOWN, Scope.UNBOUNDED, "BDDs cannot hold integer or real variables")
        answer = self._workshop.ask(certified, terms, budget)
        return answer or Answer(Verdict.UNKNOWN, Scope.UNBOUNDED, TOO_LARGE)


def _decided(method: str, counterexample: Runs) -> Answer:
    verdict = Verdict.VIOLATED if counterexample else Verdict.HOLDS
    return Answer(verdict, Scope.UNBOUNDED, method, runs=counterexample)
