"""The obligations that make a hybrid program's invariants a proof of its safety.

A certificate has `detail` (see `Detail`) and `steps`, one for each place that needs one, in the order that
symbolic execution meets them:

    {"invariant": [formula, ...]}         a loop
    {"lemmas": [[formula, rule], ...]}    an ODE with no polynomial solution
    {"defined": true or false}            a constant rate with a division: whether that is never by zero

A rule says why a formula that holds as the motion starts goes on holding:

    ["fixed"]                    it mentions nothing that moves
    ["follows"]                  it follows from what is known of every moment
    ["and", [[k, rule], ...]]    each conjunct does, given those before it in this list
    ["or", [rule, ...]]          each disjunct does
    ["rate", [k, ...]]           by the k-th of `invariance.premises`, for each side of a comparison
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.formulas import conjuncts, defined, guarded, names
from encoders.hybrid.logic.stored import restored
from encoders.hybrid.logic.syntax import And, Compare, Formula, Loop, Ode, Or, Program, Term
from encoders.hybrid.programs import invariance
from encoders.hybrid.programs.abstraction import Abstraction, Detail
from encoders.hybrid.programs.execution import Path, is_fresh
from encoders.hybrid.programs.flow import Flow


@dataclass(frozen=True)
class Obligation:
    about: str
    facts: tuple[Formula, ...]
    goal: Formula


def obligations(
    variables: Sequence[str], init: Formula, program: Program, safe: Formula, certificate: Mapping[str, Any]
) -> list[Obligation]:
    """Raises `ValueError` if the certificate does not fit the program."""
    checker = _Checker(variables, certificate)
    for end in checker.run(program, [Path().assuming(checker.condition(init))]):
        checker.oblige("safety at the end", end.facts, end.at_end(guarded(safe)))
    return checker.found


class _Checker(Abstraction):
    def __init__(self, variables: Sequence[str], certificate: Mapping[str, Any]) -> None:
        super().__init__(variables, Detail(**certificate["detail"]))
        self._steps = iter(certificate["steps"])
        self.found: list[Obligation] = []

    def oblige(self, about: str, facts: Sequence[Formula], goal: Formula) -> None:
        self.found += (Obligation(about, tuple(facts), part) for part in conjuncts(goal) if part not in facts)

    def demand(self, path: Path, term: Term) -> Path:
        self.oblige("that nothing is divided by zero", path.facts, path.at_end(defined(term)))
        return path

    def is_shown(self, path: Path, formula: Formula) -> bool:
        if claimed := bool(self._next("defined")):
            self.oblige("that nothing is divided by zero", path.facts, path.at_end(formula))
        return claimed

    def heads(self, loop: Loop, paths: list[Path]) -> list[Path]:
        invariant = list(map(restored, self._next("invariant")))
        if any(map(is_fresh, names(*invariant))):
            raise ValueError("an invariant mentions something other than the model's variables")
        heads = [self.anywhere(path, loop, invariant) for path in paths]
        for about, ends in (("on entry", paths), ("after an iteration", self.run(loop.body, heads))):
            for end in ends:
                for part in invariant:
                    self.oblige(f"the loop invariant {about}", end.facts, end.at_end(part))
        return heads

    def lemmas(self, ode: Ode, flow: Flow, path: Path) -> Sequence[Formula]:
        learnt: list[Formula] = []
        for data, rule in self._next("lemmas"):
            lemma, known = restored(data), [*path.facts, *learnt]
            self.oblige("a fact as an ODE starts", known, flow.initially(lemma))
            self._stays(flow, known, lemma, rule)
            learnt += conjuncts(lemma)
        return learnt

    def _stays(self, flow: Flow, known: list[Formula], formula: Formula, rule: Any) -> None:
        about, formula = "a fact along an ODE", split_cases(formula, flow.rates)
        match rule, formula:
            case ["fixed"], _ if names(formula).isdisjoint(flow.rates):
                pass
            case ["follows"], _:
                self.oblige(about, known, formula)
            case ["and", order], And(parts) if sorted(k for k, _ in order) == list(range(len(parts))):
                for place, (k, inner) in enumerate(order):
                    self._stays(flow, [*known, *(parts[j] for j, _ in order[:place])], parts[k], inner)
            case ["or", rules], Or(parts) as whole:
                for part, inner in zip(parts, rules, strict=True):
                    self._stays(flow, [*known, *invariance.given_in(flow, whole, part)], part, inner)
            case ["rate", choices], Compare() as atom:
                for (side, strict, given), k in zip(invariance.sides(flow, atom), choices, strict=True):
                    self.oblige(about, [*known, given], list(invariance.premises(flow, side, strict))[k])
            case _:
                raise ValueError("a rule does not fit its formula")

    def _next(self, key: str) -> Any:
        step: Mapping[str, Any] = next(self._steps, {})
        if key not in step:
            raise ValueError(f"the program needs a step with {key} here")
        return step[key]
