"""Deriving a monitor, and having z3 prove it valid: whenever it accepts a step, the model has such a run.

The proof is a chain of quantifier-free implications, under the model's assumptions on constants: from the
monitor to the formula it was simplified from, from there through a witness for each choice of the program to
the step relation, and from each condition on a domain to every moment of the motion. The same chain read
backwards shows that the monitor is exact.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.model import Model, Values
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.semantics.conform import makes_step
from bmc.phrases import counted
from encoders.hybrid.logic.elimination import Elimination, Stuck
from encoders.hybrid.logic.formulas import (
    both,
    conjuncts,
    guarded,
    height,
    holds,
    is_algebraic,
    names,
    negation,
    quantified,
    stem,
)
from encoders.hybrid.logic.simplify import simplified
from encoders.hybrid.logic.syntax import TRUE, Block, Formula, Loop, Ode, Program, loops, post, written
from encoders.hybrid.logic.text import formula_text, shown
from encoders.hybrid.modelplex.decision import SKIP, SeveralDecisions, decision, plant_first, steps_of
from encoders.hybrid.modelplex.loops import replaced, summarised, unrolled
from encoders.hybrid.modelplex.prediction import Prediction, Unpredictable
from encoders.hybrid.modelplex.step import Approximation, Obligation, Step
from encoders.hybrid.programs.execution import Path, is_fresh
from encoders.hybrid.programs.flow import Flow

_ROUNDS_FOR_EXACTNESS = 4
_MOST_ITERATIONS = 2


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
    loops: Sequence[str] = ()
    """What stands for each inner loop that a few iterations do not exhaust."""
    summarised: bool = False
    """Whether that is an invariant, which allows more than the loop does."""
    goal: Formula = TRUE
    """What a prediction keeps true."""
    lasting: bool = True
    """Whether, wherever the goal holds and the controller can act, some decision keeps it true again."""

    with_unmeasured: Formula | None = None
    """The monitor before those unmeasured variables were eliminated that one step leaves to the next."""

    @property
    def faithful(self) -> bool:
        """Whether it accepts the model's steps, all of them and no others."""
        return self.exact and self.provisos == TRUE and not self.unsolved and not self.summarised

    def is_exact_at(self, before: Values) -> bool:
        return self.exact and names(self.provisos) <= set(before) and holds(self.provisos, before)

    def rejects_rightly(self, model: Model, kind: str, before: Values, after: Values, errors: Values) -> bool:
        """Whether a step that it rejects is surely wrong, and not just one that it is too strict for."""
        if self.is_exact_at(before):
            return True
        return makes_step(model, before, after, errors=errors, moves=kind == "model") is False


def derive(model: Model, options: HybridOptions, prover: Prover) -> Derived:
    if prover.solve([model.assumptions]).outcome is Outcome.UNSAT:
        raise model.error(
            f"the assumptions on constants contradict each other: {formula_text(model.assumptions)}"
        )
    derived = (
        _predicting(model, options, prover) if options.predicts else _derived(model, options, TRUE, prover)
    )
    return _measured(model, derived, prover) if model.unmeasured and not options.sandboxed else derived


def _measured(model: Model, derived: Derived, prover: Prover) -> Derived:
    """That some values of the unmeasured variables make the step."""
    whole = both(model.unchecked, derived.formula)
    hidden = {*model.unmeasured, *map(post, model.unmeasured)}
    # A variable that no step reads, such as an actuator's setting, needs no range.
    passing = {post(name) for name in model.unmeasured if name not in names(whole)}
    carried = projected(model, prover, whole, passing)
    found = projected(model, prover, carried.formula, hidden)
    return replace(
        derived,
        formula=found.formula,
        with_unmeasured=carried.formula,
        exact=derived.exact and carried.exact and found.exact,
        provisos=both(derived.provisos, carried.provisos, found.provisos),
    )


def _predicting(model: Model, options: HybridOptions, prover: Prover) -> Derived:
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
    cycle = replaced(model.cycle, lambda loop: unrolled(replaced(loop.body, lambda inner: SKIP), 1))
    acts = both(model.assumptions, guarded(goal), Step(None).relation(cycle, ()))
    return replace(derived, lasting=model.loop is None or _shown(model, prover, (acts, some)))


def _derived(model: Model, options: HybridOptions, goal: Formula, prover: Prover) -> Derived:
    inner = _InnerLoops(model, options, prover)
    program, prediction = _program(model, options, goal, inner)
    invariants = _Invariants(model, prover)
    found = _monitor(model, prover, program, model.state, invariants if options.kind == "model" else None)
    confirm(model, prover, prediction.obligations)
    return Derived(
        found.formula,
        found.exact and prediction.exact and inner.exact,
        both(found.provisos, inner.provisos),
        tuple(invariants.unsolved),
        tuple(invariants.unproved),
        tuple(inner.notes),
        inner.summarised,
        goal,
    )


def _monitor(
    model: Model, prover: Prover, program: Program, state: Sequence[str], approximate: Approximation | None
) -> Derived:
    """Of a program with no loop."""
    step = Step(approximate)
    relation = _without_quantifiers(model, prover, step.relation(program, state))
    found = projected(model, prover, relation, set(filter(is_fresh, names(relation))))
    confirm(model, prover, step.obligations)
    return replace(found, exact=found.exact and step.exact)


def projected(model: Model, prover: Prover, relation: Formula, symbols: Collection[str]) -> Derived:
    """That some values of the symbols satisfy the relation."""
    elimination = _elimination(model, prover)
    try:
        plain = elimination.exists(symbols, relation)
    except Stuck as stuck:
        name = stem(str(stuck))
        what = "an ODE's duration (a clock, reset before the ODE, would give it)" if name == "tau" else name
        raise NotDerived(f"the states before and after a step do not determine {what}") from None
    monitor = simplified(plain, model.assumptions, prover.possible)
    witnessed = (lemma.validity() for lemma in elimination.lemmas if lemma.witnesses)
    confirm(model, prover, [(monitor, plain), *witnessed])
    converse = [(plain, guarded(monitor)), *(lemma.exactness() for lemma in elimination.lemmas)]
    exact = all(_shown(model, prover, claim) for claim in converse)
    return Derived(monitor, exact, both(*elimination.provisos))


def _elimination(model: Model, prover: Prover, provisos: bool = True) -> Elimination:
    return Elimination(
        partial(prover.possible, model.assumptions), prover.eliminate, model.parameters if provisos else ()
    )


def _without_quantifiers(model: Model, prover: Prover, relation: Formula) -> Formula:
    """An equivalent formula. Under a `\\forall`, validity rests on each lemma's exactness."""
    elimination = _elimination(model, prover, provisos=False)
    try:
        plain = elimination.without_quantifiers(relation) if height(relation) else relation
    except Stuck as stuck:
        raise NotDerived(f"the quantifier over {stem(str(stuck))} could not be eliminated") from None
    if not is_algebraic(plain):
        raise model.error("monitors of roots and transcendental functions are not supported")
    for lemma in elimination.lemmas:
        confirm(model, prover, [lemma.validity(), lemma.exactness()] if lemma.witnesses else [])
    return plain


def promises(derived: Derived, options: HybridOptions) -> list[str]:
    """What has been proved of a monitor: a summary, and then notes."""
    claim = {
        "model": "a cycle of the model makes each step that it accepts",
        "controller": "the model's controller can take each decision that it accepts",
        "prediction": "the model's controller can take each decision that it accepts, safely for its cycle",
    }["prediction" if options.predicts else "controller" if options.sandboxed else options.kind]
    notes = list(derived.loops)
    if derived.with_unmeasured is not None:
        claim += f", for some values of {options.unmeasured}"
    if options.predicts:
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
    if derived.summarised:
        return ["valid for an approximation of the model, in which an invariant replaces a loop", *notes]
    if not derived.exact:
        return [f"valid, but not shown exact: {claim}; it may reject others", *notes]
    where = f" where {formula_text(derived.provisos)}" if derived.provisos != TRUE else ""
    return [f"valid, and exact{where}: {claim}, and it accepts all such", *notes]


def invariant_of(model: Model, prover: Prover) -> Formula:
    """The loop's annotation, with whatever of the safety condition does not follow from it."""
    known = [model.assumptions, model.claimed]
    return both(model.claimed, *(part for part in conjuncts(model.safe) if not prover.proves(known, part)))


def _program(
    model: Model, options: HybridOptions, goal: Formula, inner: "_InnerLoops"
) -> tuple[Program, Prediction]:
    """What makes a step of this kind of monitor."""
    prediction = Prediction(goal, bounds("--disturbance", options.disturbance, model.moving))
    try:
        program = replaced(model.cycle, inner.exhausted) if options.predicts else model.cycle
        if parts := plant_first(program):
            # The decision comes last, so what is predicted is the next cycle's motion.
            ahead = prediction.ahead(program) if options.predicts else SKIP
            program = Block((parts[1], ahead, parts[0]) if options.sandboxed else (program, ahead))
        elif options.predicts:
            program = prediction.tested(program, goal)
        return replaced(decision(program) if options.sandboxed else program, inner.replacement), prediction
    except (Unpredictable, SeveralDecisions) as reason:
        raise model.error(str(reason)) from None


def confirm(model: Model, prover: Prover, obligations: Iterable[Obligation]) -> None:
    for premise, conclusion in obligations:
        for part in conjuncts(conclusion):
            if prover.settle([model.assumptions, premise, negation(part)]).outcome is Outcome.SAT:
                raise NotDerived(f"z3 refutes a step of its proof, which was to show {formula_text(part)}")


def _shown(model: Model, prover: Prover, claim: Obligation, rounds: int = _ROUNDS_FOR_EXACTNESS) -> bool:
    for _ in range(rounds):
        prover.undecided = 0
        if (proved := prover.proves([model.assumptions, claim[0]], claim[1])) or not prover.undecided:
            return proved
        prover.try_harder()
    return False


class _InnerLoops:
    """What stands for a loop inside the cycle: a few iterations, or else its proved annotation."""

    def __init__(self, model: Model, options: HybridOptions, prover: Prover) -> None:
        self._model = model
        self._prover = prover
        self._moves = options.kind == "model" or options.predicts
        self.exact = True
        self.summarised = False
        self.provisos: Formula = TRUE
        self.notes: list[str] = []

    def exhausted(self, loop: Loop) -> Program:
        """A program with just the loop's runs, or else the loop."""
        body = replaced(loop.body, self.exhausted)
        count, closed = (0, False) if loops(body) else self._iterations(body, _MOST_ITERATIONS)
        return unrolled(body, count) if closed else loop

    def replacement(self, loop: Loop) -> Program:
        body, annotated = replaced(loop.body, self.replacement), bool(loop.claims and self._moves)
        count, closed = self._iterations(body, 1 if annotated else _MOST_ITERATIONS)
        if not closed and annotated and (invariant := self._invariant(loop)) != TRUE:
            self.summarised = True
            self.notes.append(f"Of an inner loop it asks only the proved invariant {shown(invariant)}.")
            return summarised(loop, invariant)
        if not closed:
            self.exact = False
            self.notes.append(
                f"It follows an inner loop for up to {counted(count, 'iteration')}. With an @invariant, "
                "a model monitor covers any number."
            )
        return unrolled(body, count)

    def _iterations(self, body: Program, most: int) -> tuple[int, bool]:
        """How many a monitor can follow, and whether more would add nothing."""
        model, state = self._model, written(body)
        approximate = _Invariants(model, self._prover) if self._moves else None
        for count in range(1, most + 1):
            try:
                found = _monitor(model, self._prover, unrolled(body, count), state, approximate)
            except NotDerived:
                if count == 1:
                    raise
                return count - 1, False
            longer = Step(approximate)
            relation = longer.relation(Block((body,) * (count + 1)), state)
            if longer.exact and _shown(model, self._prover, (relation, guarded(found.formula)), rounds=2):
                return count, True
        return most, False

    def _invariant(self, loop: Loop) -> Formula:
        """It is proved only of the states that the outer loop reaches."""
        model = self._model
        found = prove(model, self._prover, rounds=2).invariants
        self.provisos = found.get(model.loop, TRUE) if model.loop else model.init
        self.exact &= list(steps_of(model.program)) == [model.loop] and is_algebraic(self.provisos)
        return both(*filter(is_algebraic, conjuncts(found.get(loop, TRUE))))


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
