"""What is true wherever the controller runs, so that a fallback need not cope with impossible states."""

from collections.abc import Iterator
from dataclasses import replace

from bmc.hybrid.model import Model
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.formulas import both, compare, conjuncts, defined, is_algebraic, names
from encoders.hybrid.logic.syntax import (
    TRUE,
    Assign,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Loop,
    Ode,
    Program,
    statements,
)
from encoders.hybrid.modelplex.decision import SKIP, plant_first
from encoders.hybrid.modelplex.loops import replaced


def reachable(model: Model, invariant: Formula, start: Formula, disturbed: bool, prover: Prover) -> Formula:
    """The loop's proved `invariant`, with each of the model's own conditions that induction then confirms.

    Runs are taken to meet `start` at their first decision.
    """
    if model.loop is None:
        return both(model.init, start)
    known = both(*(part for part in conjuncts(invariant) if names(part) <= set(model.variables)))
    body, first, given = Block((Assume(known), model.cycle)), SKIP, known
    guesses = [*conjuncts(start), *_conditions(model)]
    if parts := plant_first(model.cycle):
        plant, controller = parts
        body, first = Block((controller, Assume(known), plant)), Block((Assume(known), plant))
        guesses, given = [*conjuncts(known), *guesses], TRUE
    wanted = (part for part in guesses if is_algebraic(part) and part not in conjuncts(given))
    loop = Loop(_plain(body, disturbed), tuple(dict.fromkeys(wanted)))
    entry = Block((_plain(first, disturbed), Assume(start), loop))
    program = replaced(model.program, lambda _: entry)
    proof = prove(replace(model, program=program, safe=TRUE), prover, rounds=1)
    return both(model.assumptions, given, proof.invariants.get(loop, TRUE))


def _conditions(model: Model) -> Iterator[Formula]:
    yield from conjuncts(model.init)
    for statement in statements(model.program):
        match statement:
            case Ode(rates, domain):
                yield from conjuncts(both(domain, defined(*(rate for _, rate in rates))))
            case Assume(condition):
                yield from conjuncts(condition)
    for part in conjuncts(model.init):
        if isinstance(part, Compare) and part.relation == "=":
            yield from (compare(part.left, ">=", part.right), compare(part.left, "<=", part.right))


def _plain(program: Program, disturbed: bool) -> Program:
    """Without the annotations that the safety proof has used. A disturbed motion keeps only its domain."""
    match program:
        case Block(steps):
            return Block(tuple(_plain(step, disturbed) for step in steps))
        case Choice(branches):
            return Choice(tuple(_plain(branch, disturbed) for branch in branches))
        case Loop(body):
            return Loop(_plain(body, disturbed))
        case Ode(rates, domain) if disturbed:
            return Block((*(Assign(name, None) for name, _ in rates), Assume(domain)))
        case Ode(rates, domain):
            return Ode(rates, both(domain))
    return program
