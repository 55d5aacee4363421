"""What a step says of the true values of variables that are noisy or unmeasured, and that later steps use.

Judged alone, each step may explain its readings by errors of its own, and so a slow drift passes for ever.
But a row has one true state, which ends one step and starts the next. So a range for each such variable is
carried along, as in the rolling estimator of Mitsch and Platzer's "Verified runtime validation for partially
observable hybrid systems". Every rule here follows from the monitor, so an empty range refutes the history.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal

from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import both, conjuncts, gap_relation, names, substitute
from encoders.hybrid.logic.polynomial import Polynomial, expand, expand_gap
from encoders.hybrid.logic.syntax import TRUE, Compare, Formula, Name, Term, post
from encoders.hybrid.logic.terms import add, divide, names_in
from encoders.hybrid.modelplex.conditions import Group, conditions_of
from encoders.hybrid.modelplex.tolerance import MOST_BRANCHES, TooManyBranches, cases_of

_CHANGE = "(change)"


@dataclass(frozen=True)
class Rule:
    """The variable's value, or its change, is at least `limit` where `slope` is positive and at most that
    where it is negative. With no slope it equals the limit."""

    about: Literal["before", "after", "change"]
    limit: Term
    slope: Term | None


@dataclass(frozen=True)
class Case:
    near: Group
    """What the readings must satisfy for this disjunct of the monitor to be the true one."""
    rules: Mapping[str, Sequence[Rule]]

    def in_order(self, variables: Sequence[str]) -> Iterator[tuple[str, Rule]]:
        """For one step at a time: what narrows the state before it comes first."""
        for first in (True, False):
            for name in variables:
                yield from ((name, rule) for rule in self.rules[name] if (rule.about == "before") == first)


@dataclass(frozen=True)
class Chain:
    """In every step `position` changes by `change`, in which `rate` is all that is uncertain and has the
    factor `slope`, and `rate` changes by `rate_change`, which is exact."""

    position: str
    change: Term
    slope: Term
    rate: str
    rate_change: Term


@dataclass(frozen=True)
class Tracking:
    variables: tuple[str, ...]
    """Each comes after those that its change depends on, where that is possible."""
    errors: Mapping[str, Fraction]
    unmeasured: tuple[str, ...]
    cases: tuple[Case, ...]
    chains: tuple[Chain, ...]
    settled: bool
    """Whether one pass over the variables learns nearly all that more would."""

    @cached_property
    def hidden(self) -> frozenset[str]:
        return frozenset((*self.unmeasured, *map(post, self.unmeasured)))

    @cached_property
    def readings(self) -> frozenset[str]:
        """The symbols whose values it needs."""
        rules = (rule for case in self.cases for _, rule in case.in_order(self.variables))
        terms = [term for rule in rules for term in (rule.limit, rule.slope) if term]
        terms += (term for chain in self.chains for term in (chain.change, chain.rate_change))
        terms += (leaf.gap for case in self.cases for leaf in case.near.leaves())
        return frozenset(self.variables).union(map(post, self.variables), *map(names_in, terms)) - self.hidden


def tracking_of(
    monitor: Formula, state: Sequence[str], errors: Mapping[str, Fraction], unmeasured: Collection[str]
) -> Tracking | None:
    """None if no step uses an uncertain value that the one before left."""
    used = names(monitor)
    if not (carried := [name for name in (*errors, *unmeasured) if name in used]):
        return None
    hidden = {*unmeasured, *map(post, unmeasured)}
    uncertain = {*errors, *map(post, errors), *hidden}
    found = list(itertools.islice(cases_of(monitor, uncertain), MOST_BRANCHES + 1))
    if len(found) > MOST_BRANCHES:
        raise TooManyBranches
    cases = []
    for parts in found:
        near = conditions_of(TRUE, both(*(p for p in parts if names(p).isdisjoint(hidden))), errors)
        atoms = _sharpened([p for p in parts if isinstance(p, Compare)], uncertain)
        rules = {
            name: list(_rules(name, atoms, name in state, uncertain, name in hidden)) for name in carried
        }
        cases.append(Case(near, rules))

    def drivers(name: str) -> int:
        limits = (rule.limit for case in cases for rule in case.rules[name] if rule.about == "change")
        return len(set().union(*map(names_in, limits)).intersection(carried))

    recurs = any(
        r.about == "after" and names_in(r.limit).intersection(carried)
        for c in cases
        for rs in c.rules.values()
        for r in rs
    )
    chains = tuple(_chains(monitor, carried, state, uncertain))
    order = tuple(sorted(carried, key=drivers))
    return Tracking(order, errors, tuple(unmeasured), tuple(cases), chains, not unmeasured and not recurs)


def _chains(
    monitor: Formula, carried: Sequence[str], state: Sequence[str], uncertain: set[str]
) -> Iterator[Chain]:
    always = [part for part in conjuncts(monitor) if isinstance(part, Compare)]
    changes = [
        (name, rule.limit)
        for name in carried
        for rule in _rules(name, always, name in state, uncertain, False)
        if rule.about == "change" and rule.slope is None
    ]
    for (position, change), (rate, rate_change) in itertools.permutations(changes, 2):
        if names_in(change) & uncertain == {rate} and not names_in(rate_change) & uncertain:
            polynomial = expand(change)
            if not polynomial.hidden([rate]) and len(parts := polynomial.by_powers(rate)) == 2:
                yield Chain(position, change, parts[1].term(), rate, rate_change)


def _sharpened(atoms: Sequence[Compare], uncertain: Collection[str]) -> list[Compare]:
    """Where an equation gives an uncertain symbol its exact value, the other comparisons use that."""
    exact: dict[str, Term] = {}
    for atom in atoms:
        if atom.relation == "=" and len(own := names(atom).intersection(uncertain)) == 1:
            exact |= solved_for(atom, own.pop())
    sharp = (a if len(names(a).intersection(uncertain)) == 1 else substitute(a, exact) for a in atoms)
    return [part for atom in sharp for part in conjuncts(atom) if isinstance(part, Compare)]


def _rules(
    name: str, atoms: Sequence[Compare], changes: bool, uncertain: Collection[str], hidden: bool
) -> Iterator[Rule]:
    if not changes:
        yield Rule("change", add(), None)
    for atom in atoms:
        polynomial, relation = expand_gap(atom), gap_relation(atom)
        if relation == "!=":
            continue
        symbols, equation = names(atom), relation == "="
        if name in symbols and post(name) in symbols:
            change = polynomial.replace({post(name): add(Name(name), Name(_CHANGE))})
            yield from _rule("change", change, _CHANGE, equation)
            if not change.mentions([name]):
                continue
        if post(name) in symbols:
            yield from _rule("after", polynomial, post(name), equation)
        # An inequality among several noisy readings seldom narrows one, and costs as much as an equation.
        if name in symbols and (hidden or equation or len(symbols.intersection(uncertain)) == 1):
            yield from _rule("before", polynomial, name, equation)


def _rule(
    about: Literal["before", "after", "change"], polynomial: Polynomial, symbol: str, equation: bool
) -> Iterator[Rule]:
    if not polynomial.hidden([symbol]) and len(parts := polynomial.by_powers(symbol)) == 2:
        offset, slope = parts
        scale = slope.as_number()
        limit = (offset * (-1 / scale)).term() if scale else divide((-offset).term(), slope.term())
        yield Rule(about, limit, None if equation else slope.term())
