"""Test cases for a monitor, and so for a controller: safe, unsafe and boundary steps of each branch."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bmc.hybrid.model import Model
from bmc.hybrid.modelplex.readings import judged
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.proof.rational import short_solution
from encoders.hybrid.logic.formulas import both, compare, conjuncts, either, guarded, names, negation
from encoders.hybrid.logic.polynomial import expand_gap
from encoders.hybrid.logic.syntax import Compare, Formula, Name, Number
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import Condition, Group, Margin
from encoders.hybrid.modelplex.tolerance import Acceptance

_SORTS = ("safe", "unsafe", "boundary")
_MOST_BRANCHES = 1000
_REMEMBERED = 20
_CLEARANCE = Fraction(1, 10)


@dataclass(frozen=True)
class Case:
    branch: int
    sort: str
    condition: str
    """The one that it breaks, or is on the boundary of."""
    values: Mapping[str, Fraction]
    accepted: bool
    margin: Margin


class Generator:
    def __init__(self, model: Model, monitor: Acceptance, invariant: Formula, prover: Prover) -> None:
        """Prior states satisfy the `invariant` wherever the case allows that."""
        self._model = model
        self._acceptance = monitor
        self._monitor = monitor.conditions
        self._invariant = guarded(invariant)
        self._prover = prover
        self._chance = random.Random(0)
        self._seen: list[Mapping[str, Fraction]] = []
        found = itertools.islice(_branches(self._monitor), _MOST_BRANCHES)
        self.branches = [branch for branch in found if prover.possible(*map(_met, branch))]

    def __iter__(self) -> Iterator[Case]:
        """One case of each sort for each branch, and then round again with other conditions and values."""
        sources = [self._cases(k, sort) for sort in _SORTS for k in range(len(self.branches))]
        while sources:
            for source in list(sources):
                if (case := next(source, None)) is None:
                    sources.remove(source)
                else:
                    yield case

    def _cases(self, index: int, sort: str) -> Iterator[Case]:
        branch = self.branches[index]
        own = [c for c in branch if c.source not in conjuncts(self._model.assumptions)]
        # What sets this branch apart comes first, and bounds before equations.
        own.sort(key=lambda c: (sum(c in other for other in self.branches), c.selects))
        targets: list[Condition | None] = [c for c in own if sort == "unsafe" or not c.selects]
        targets = [None] if sort == "safe" else targets
        while targets:
            for target in list(targets):
                if (values := self._solution(branch, sort, target)) is None:
                    targets.remove(target)
                else:
                    text = formula_text(target.source) if target else ""
                    yield Case(index + 1, sort, text, values, *judged(self._acceptance, values))

    def _solution(
        self, branch: Sequence[Condition], sort: str, target: Condition | None
    ) -> dict[str, Fraction] | None:
        others = [condition for condition in branch if condition is not target]
        wanted = [_met(condition) for condition in others]
        if target is not None:
            wanted.append(guarded(compare(target.gap, "=" if sort == "boundary" else "<")))
        if sort == "unsafe":
            wanted.append(negation(self._monitor.formula()))
        clear = [compare(c.gap, ">=", Number(_CLEARANCE)) for c in others if not c.selects]
        inside = [compare(c.gap, ">") for c in others if not c.selects]
        near = [compare(target.gap, ">=", Number(-_CLEARANCE))] if target else []
        if sort == "boundary":
            near = [negation(_with_room(self._monitor))]
        novelty = [_other_than(seen, names(*wanted)) for seen in self._seen[-_REMEMBERED:]]
        for wishes in ([*clear, *near], [*inside, *near], near, []):
            for more in ([self._invariant], [], novelty):
                formulas = [*more, *wishes, *wanted]
                if (answer := self._prover.solve(formulas)).model is None:
                    continue
                wished = {name: Fraction(self._chance.randint(1, 40), 4) for name in self._order(branch)}
                found = short_solution(self._prover, formulas, answer, wished)
                if found is not None and (values := wished | found) not in self._seen:
                    self._seen.append(values)
                    return values
        return None

    def _order(self, branch: Sequence[Condition]) -> list[str]:
        """Values that a condition gives linearly are chosen last, since then they too are short decimals."""
        given = [condition.source.left for condition in branch if condition.source.relation == "="]
        monomials = (m for condition in branch for m in expand_gap(condition.source).coefficients)
        multiplied = {name for m in monomials for name, power in m if power > 1 or len(m) > 1}
        multiplied.update(self._model.parameters)
        return sorted(self._model.symbols, key=lambda name: (Name(name) in given, name not in multiplied))


def _branches(part: Group | Condition) -> Iterator[tuple[Condition, ...]]:
    """The disjuncts of its disjunctive normal form."""
    if isinstance(part, Condition):
        yield (part,)
    elif part.every:
        choices = (list(itertools.islice(_branches(inner), _MOST_BRANCHES)) for inner in part.parts)
        for chosen in itertools.product(*choices):
            yield tuple(dict.fromkeys(condition for branch in chosen for condition in branch))
    else:
        for inner in part.parts:
            yield from _branches(inner)


def _met(condition: Condition) -> Formula:
    """A condition is met by the readings themselves, even where a tolerance would let them miss it."""
    return guarded(condition.source)


def _with_room(part: Group | Condition) -> Formula:
    """That the margin is above zero."""
    if isinstance(part, Group):
        return (both if part.every else either)(*map(_with_room, part.parts))
    return part.formula() if part.selects else guarded(compare(part.gap, ">"))


def _other_than(values: Mapping[str, Fraction], symbols: set[str]) -> Formula:
    return either(*(Compare(Name(name), "!=", Number(values[name])) for name in sorted(symbols)))
