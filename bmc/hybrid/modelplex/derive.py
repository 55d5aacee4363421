"""Deriving a monitor, and having z3 prove it valid: whenever it accepts a step, the model has such a run.

The proof is a chain of quantifier-free implications, under the model's assumptions on constants: from the
monitor to the formula it was simplified from, from there through a witness for each choice of the program to
the step relation, and from each condition on a domain to every moment of the motion. The same chain read
backwards shows that the monitor is exact.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.model import Model, Values
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.semantics.conform import makes_step
from encoders.hybrid.logic.elimination import Elimination, Stuck
from encoders.hybrid.logic.formulas import (
    both,
    conjuncts,
    guarded,
    holds,
    is_algebraic,
    names,
    negation,
    quantified,
)
from encoders.hybrid.logic.simplify import simplified
from encoders.hybrid.logic.syntax import TRUE, Formula, Ode, Program, post, statements
from encoders.hybrid.logic.text import formula_text, shown
from encoders.hybrid.modelplex.prediction import Prediction, Unpredictable
from encoders.hybrid.modelplex.step import Obligation, Step
from encoders.hybrid.programs.execution import Path, is_fresh
from encoders.hybrid.programs.flow import Flow

_ROUNDS_FOR_EXACTNESS = 4


class NotDerived(Exception):
    """No monitor could be derived and proved."""


@dataclass(frozen=True)
class Derived:
    """A monitor that has been proved valid."""

    formula: Formula
    exact: bool
    """It accepts every step of the model, where `provisos` holds."""
    provisos: Formula = TRUE
    unsolved: Sequence[str] = ()
    """Variables whose ODE has no polynomial solution, and is replaced by its domain and invariants."""
    unproved: Sequence[Formula] = ()
    """Annotations of such ODEs that could not be proved, and are not used."""
    goal: Formula = TRUE
    """What a prediction keeps true."""
    lasting: bool = True
    """Whether, wherever the goal holds and the controller can act, some decision keeps it true again."""

    @property
    def faithful(self) -> bool:
        """Whether it accepts the model's steps, all of them and no others."""
        return self.exact and self.provisos == TRUE and not self.unsolved

    def rejects_rightly(self, model: Model, kind: str, before: Values, after: Values, errors: Values) -> bool:
        """Whether a step that it rejects is surely wrong, and not just one that it is too strict for."""
        if self.exact and names(self.provisos) <= set(before) and holds(self.provisos, before):
            return True
        return makes_step(model, before, after, errors=errors, moves=kind == "model") is False


def derive(model: Model, options: HybridOptions, prover: Prover) -> Derived:
    if prover.solve([model.assumptions]).outcome is Outcome.UNSAT:
        raise model.error(
            f"the assumptions on constants contradict each other: {formula_text(model.assumptions)}"
        )
    if options.kind != "prediction":
        return _derived(model, options, TRUE, prover)
    derived = _prediction(model, options, invariant_of(model, prover), prover)
    if not derived.lasting and model.loop and (proof := prove(model, prover, rounds=2)).proved:
        found = conjuncts(proof.invariants.get(model.loop, TRUE))
        goal = both(derived.goal, *(p for p in found if is_algebraic(p) and names(p) <= set(model.variables)))
        derived = _prediction(model, options, goal, prover)
    return derived


def _prediction(model: Model, options: HybridOptions, goal: Formula, prover: Prover) -> Derived:
    derived = _derived(model, options, goal, prover)
    some = derived.formula
    for name in model.state:
        some = quantified(False, post(name), some)
    acts = both(model.assumptions, guarded(goal), Step(None).relation(model.cycle, ()))
    return replace(derived, lasting=model.loop is None or _shown(model, prover, (acts, some)))


def _derived(model: Model, options: HybridOptions, goal: Formula, prover: Prover) -> Derived:
    def possible(formula: Formula) -> bool:
        return prover.possible(model.assumptions, formula)

    program, prediction = _program(model, options, goal)
    invariants = _Invariants(model, prover)
    step = Step(invariants if options.kind == "model" else None)
    relation = step.relation(program, model.state)
    if not is_algebraic(relation):
        raise model.error("monitors of quantifiers, roots and transcendental functions are not supported")
    elimination = Elimination(possible, prover.eliminate, model.parameters)
    try:
        plain = elimination.exists({name for name in names(relation) if is_fresh(name)}, relation)
    except Stuck as stuck:
        stem = str(stuck).partition("#")[0]
        what = "an ODE's duration (a clock, reset before the ODE, would give it)" if stem == "tau" else stem
        raise NotDerived(f"the states before and after a step do not determine {what}") from None
    monitor = simplified(plain, model.assumptions, prover.possible)

    witnessed = (lemma.validity() for lemma in elimination.lemmas if lemma.witnesses)
    _confirm(model, prover, [(monitor, plain), *witnessed, *step.obligations, *prediction.obligations])
    converse = [(plain, guarded(monitor)), *(lemma.exactness() for lemma in elimination.lemmas)]
    exact = step.exact and prediction.exact and all(_shown(model, prover, claim) for claim in converse)
    provisos = both(*elimination.provisos)
    return Derived(monitor, exact, provisos, tuple(invariants.unsolved), tuple(invariants.unproved), goal)


def promises(derived: Derived, options: HybridOptions) -> list[str]:
    """What has been proved of a monitor: a summary, and then notes."""
    claim = {
        "model": "a cycle of the model makes each step that it accepts",
        "controller": "the model's controller can take each decision that it accepts",
        "prediction": "the model's controller can take each decision that it accepts, safely for its cycle",
    }[options.kind]
    notes = []
    if options.kind == "prediction":
        stray = f", with rates astray by up to {options.disturbance}" if options.disturbance else ""
        notes.append(f"Whatever the plant does in that cycle{stray}, it keeps {shown(derived.goal)}.")
        notes.append(
            "From every such state, the next cycle has a decision that passes too."
            if derived.lasting
            else "That says nothing of later cycles, which may have no safe decision. Give the loop an "
            "@invariant from which the controller can always stay safe."
        )
    if derived.unsolved:
        notes += [
            f"The ODE of {', '.join(derived.unsolved)} has no polynomial solution. Of these the monitor "
            "promises only that the domain and the proved invariants hold at both ends of a step, not that a "
            "motion joins them.",
            *(
                f"Not proved along its ODE, and so not used: {formula_text(part)}"
                for part in derived.unproved
            ),
        ]
        return ["valid for an approximation of the model, in which invariants replace an ODE", *notes]
    if not derived.exact:
        return [f"valid, but not shown exact: {claim}; it may reject others", *notes]
    where = f" where {formula_text(derived.provisos)}" if derived.provisos != TRUE else ""
    return [f"valid, and exact{where}: {claim}, and it accepts all such", *notes]


def invariant_of(model: Model, prover: Prover) -> Formula:
    """The loop's annotation, with whatever of the safety condition does not follow from it."""
    known = [model.assumptions, model.claimed]
    return both(model.claimed, *(part for part in conjuncts(model.safe) if not prover.proves(known, part)))


def _program(model: Model, options: HybridOptions, goal: Formula) -> tuple[Program, Prediction]:
    odes = (statement for statement in statements(model.cycle) if isinstance(statement, Ode))
    moving = list(dict.fromkeys(name for ode in odes for name, _ in ode.rates))
    prediction = Prediction(goal, bounds("--disturbance", options.disturbance, moving))
    try:
        return prediction.tested(model.cycle) if options.kind == "prediction" else model.cycle, prediction
    except Unpredictable as reason:
        raise model.error(str(reason)) from None


def _confirm(model: Model, prover: Prover, obligations: Iterable[Obligation]) -> None:
    for premise, conclusion in obligations:
        for part in conjuncts(conclusion):
            if prover.settle([model.assumptions, premise, negation(part)]).outcome is Outcome.SAT:
                raise NotDerived(f"z3 refutes a step of its proof, which was to show {formula_text(part)}")


def _shown(model: Model, prover: Prover, claim: Obligation) -> bool:
    for _ in range(_ROUNDS_FOR_EXACTNESS):
        prover.undecided = 0
        if (proved := prover.proves([model.assumptions, claim[0]], claim[1])) or not prover.undecided:
            return proved
        prover.try_harder()
    return False


class _Invariants:
    """What a monitor asks in place of an unsolved ODE: its annotations, or else what can be found."""

    def __init__(self, model: Model, prover: Prover) -> None:
        self._model = model
        self._prover = prover
        self.unsolved: dict[str, None] = {}
        self.unproved: dict[Formula, None] = {}

    def __call__(self, ode: Ode, flow: Flow, path: Path) -> Sequence[Formula]:
        self.unsolved.update((name.partition("#")[0], None) for name in flow.unsolved)
        for _ in range(_ROUNDS_FOR_EXACTNESS):
            self._prover.undecided = 0
            motion = Motion(self._prover, flow, [self._model.assumptions, *path.facts])
            failed = [claim for claim in ode.claims if not motion.require(flow.claim(ode, claim))]
            if not ode.claims:
                goals = both(self._model.claimed, self._model.safe)
                motion.explore()
                motion.pursue([path.storing(flow.now).at_end(goals)])
            if not (failed and self._prover.undecided):
                break
            self._prover.try_harder()
        self.unproved.update(dict.fromkeys(failed))
        return motion.learnt
