"""Small faults put into a hybrid model: a weakened guard, or a flipped sign."""

from collections.abc import Iterator
from dataclasses import replace

from bmc.hybrid.model import Model
from encoders.hybrid.logic.formulas import both, conjuncts, negation
from encoders.hybrid.logic.syntax import ZERO, Assign, Assume, Block, Choice, Formula, Loop, Ode, Program
from encoders.hybrid.logic.terms import negative


def mutants(model: Model) -> list[Model]:
    """Annotations stay, so a prover is tempted by invariants that no longer hold."""
    if model.stability or model.understated:
        return []
    weakened = (replace(model, init=init) for init in _weakened(model.init))
    return [*weakened, *(replace(model, program=program) for program in _programs(model.program))]


def _weakened(formula: Formula) -> Iterator[Formula]:
    parts = conjuncts(formula)
    return (both(*parts[:k], *parts[k + 1 :]) for k in range(len(parts)))


def _programs(program: Program) -> Iterator[Program]:
    match program:
        case Assign(name, value) if value is not None and value != ZERO:
            yield Assign(name, negative(value))
        case Assume(condition):
            yield from map(Assume, (*_weakened(condition), negation(condition)))
        case Ode(rates, domain):
            yield from (replace(program, domain=weaker) for weaker in _weakened(domain))
            for k, (name, rate) in enumerate(rates):
                yield replace(program, rates=(*rates[:k], (name, negative(rate)), *rates[k + 1 :]))
        case Block(parts) | Choice(parts):
            for k, part in enumerate(parts):
                yield from (type(program)((*parts[:k], other, *parts[k + 1 :])) for other in _programs(part))
        case Loop(body):
            yield from (replace(program, body=other) for other in _programs(body))
