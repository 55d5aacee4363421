"""Removing quantifiers from a query: a witness for each "exists", and likely instances of each "for all"."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import (
    both,
    conjuncts,
    disjuncts,
    either,
    height,
    instance,
    joined,
    names,
    stem,
    substitute,
)
from encoders.hybrid.logic.syntax import TRUE, ZERO, Compare, Formula, Name, Quantified, Term
from encoders.hybrid.logic.terms import add


class Witnesses:
    """Names a value for each "exists" that is outside every "for all", which keeps a query's answer."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)

    def __call__(self, formula: Formula) -> Formula:
        if isinstance(formula, Quantified):
            if formula.every:
                return one_point(formula)
            return self(instance(formula, Name(f"{stem(formula.variable)}#w{next(self._numbers)}")))
        return formula if isinstance(formula, Compare) else joined(type(formula), map(self, formula.parts))


def one_point(formula: Formula) -> Formula:
    """The same formula, without each quantifier whose variable an equation gives."""
    if isinstance(formula, Compare):
        return formula
    if not isinstance(formula, Quantified):
        return joined(type(formula), map(one_point, formula.parts))
    body, variable = one_point(formula.body), formula.variable
    if variable not in names(body):
        return body
    parts, relation = (disjuncts(body), "!=") if formula.every else (conjuncts(body), "=")
    for part in parts:
        if isinstance(part, Compare) and part.relation == relation and (value := solved_for(part, variable)):
            return (either if formula.every else both)(
                *(substitute(p, value) for p in parts if p is not part)
            )
    return Quantified(formula.every, variable, body)


def by_name(formula: Formula, symbols: Sequence[str]) -> Formula:
    """A weaker formula, with each "for all" said only of its variable's namesakes, and of zero.

    A duration is also tried as the sum of two, since a motion may go on where another stopped.
    """
    if isinstance(formula, Compare):
        return formula
    if not isinstance(formula, Quantified):
        return joined(type(formula), (by_name(part, symbols) for part in formula.parts))
    if not formula.every or height(formula) > 3:
        return TRUE
    values: list[Term] = [Name(symbol) for symbol in symbols if stem(symbol) == stem(formula.variable)]
    durations = [Name(symbol) for symbol in symbols if stem(symbol) == "tau"]
    if stem(formula.variable) in ("tau", "t"):
        values += (add(*pair) for pair in itertools.product(values, durations) if pair[0] != pair[1])
    return both(*(by_name(instance(formula, value), symbols) for value in dict.fromkeys([*values, ZERO])))


def triggered(facts: Sequence[Formula], possible: Callable[..., bool]) -> Iterator[Formula]:
    """For each fact "for all x in a range, P(x)", P of each symbol that the facts put in that range."""
    plain = [fact for fact in facts if not height(fact)]
    symbols = sorted(names(*plain))

    def conclusions(
        bound: Sequence[str], guards: Sequence[Formula], conclusion: Formula
    ) -> Iterator[Formula]:
        """Each guard must fail as soon as it has no bound variable."""
        open_guards = [guard for guard in guards if not names(guard).isdisjoint(bound)]
        if any(possible(*plain, guard) for guard in guards if guard not in open_guards):
            return
        if not bound:
            yield conclusion
        for symbol in symbols if bound else ():
            value = {bound[0]: Name(symbol)}
            narrowed = [substitute(guard, value) for guard in open_guards]
            yield from conclusions(bound[1:], narrowed, substitute(conclusion, value))

    for fact in facts:
        bound = []
        while isinstance(fact, Quantified) and fact.every:
            bound.append(fact.variable)
            fact = fact.body
        *guards, conclusion = disjuncts(fact) or (fact,)
        if 0 < len(bound) <= 3 and set(bound) <= names(*guards) and not height(fact):
            yield from conclusions(bound, guards, conclusion)
