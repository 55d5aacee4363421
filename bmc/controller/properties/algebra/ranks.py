"""Controllability and observability, each with the direction of the state that is lost."""

from collections.abc import Sequence
from fractions import Fraction

from bmc.controller.analysis.algebra.krylov import is_unreached, unreached
from bmc.controller.explain.numbers import brief
from bmc.controller.properties.algebra.question import Evidence, Property, Question
from bmc.engines.budget import Budget
from bmc.result import Replay, Result, Scope, Verdict
from encoders.algebra.matrices import Rows, transposed
from encoders.controller.design import Realization, StateSpace

_LONGEST_SAVED_BITS = 256
_MOST_SHOWN = 8


def pair(name: str, system: StateSpace) -> tuple[Rows, Rows]:
    """Observability is the controllability of the transposed system."""
    return (system.a, system.b) if name == "controllability" else (transposed(system.a), transposed(system.c))


def evidence_of(direction: Sequence[int]) -> Evidence:
    """A direction too long to read is left out, and found again on replay."""
    short = max(map(abs, direction)).bit_length() <= _LONGEST_SAVED_BITS
    return {"direction": [str(x) for x in direction]} if short else {}


def _lost(question: Question, direction: Sequence[int]) -> str:
    largest = max(direction, key=abs)
    parts = [
        (Fraction(x, largest), d.name) for x, d in zip(direction, question.datapath.delays, strict=True) if x
    ]
    more = ["..."] * (len(parts) > _MOST_SHOWN)
    if question.name == "observability":
        state = ", ".join([f"{name} = {brief(x)}" for x, name in parts[:_MOST_SHOWN]] + more)
        return f"no output ever shows the state {state}"
    terms = [
        name if x == 1 else f"-{name}" if x == -1 else f"{brief(x)} {name}" for x, name in parts[:_MOST_SHOWN]
    ]
    return f"no input ever changes {' + '.join(terms + more).replace('+ -', '- ')}"


def _decide(question: Question, budget: Budget) -> Result:
    name, states = question.name, question.quantized.states
    rank, direction = unreached(*pair(name, question.quantized))
    budget.check()
    ideal_holds = unreached(*pair(name, question.ideal))[1] is None
    blame, advice = question.comparison(direction is None, ideal_holds, name.replace("bility", "ble"))
    design = question.model.design
    default = None if isinstance(design.system, StateSpace) else Realization.DFI
    if direction and (design.realization.form if design.realization else default) is Realization.DFI:
        advice.append("DFI keeps more values than the filter's order, which is no fault")
    return Result(
        name,
        Verdict.VIOLATED if direction else Verdict.HOLDS,
        Scope.UNBOUNDED,
        f"rank {rank} of {states}; {blame}",
        values={"rank": str(rank), "states": str(states), "ideal_holds": str(int(ideal_holds))},
        notes=[_lost(question, direction), *advice] if direction else [],
        evidence=evidence_of(direction) if direction else {},
    )


def _recheck(question: Question, evidence: Evidence | None) -> Replay:
    a, b = pair(question.name, question.quantized)
    direction: Sequence[int] | None
    if not evidence:
        direction = unreached(a, b)[1]
    else:
        try:
            direction = [int(str(x)) for x in evidence["direction"]]
        except (KeyError, TypeError, ValueError):
            return Replay(False, "the evidence holds no direction")
    if direction is None:
        return Replay(False, "the rank is full")
    if not is_unreached(a, b, direction):
        return Replay(False, "the recorded direction is not lost in this model")
    return Replay(True, _lost(question, direction))


RANK = Property(_decide, _recheck)
