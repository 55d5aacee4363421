"""Ranges that only the branches' conditions keep, such as a counter's or a conditional integrator's.

Each end starts where simulation saw it. While z3 finds a sample that passes an end, that end moves out to the
next threshold: a constant of the program, or a power of two. If the result is too loose, ends are bisected.
"""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import z3

from bmc.certificates.ranges.certificate import Certificate, Relation
from bmc.certificates.ranges.check import Check
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Converter, Irrational, Outcome, check, value
from encoders.controller.datapath import Literal
from encoders.controller.domains.intervals import Intervals
from encoders.controller.domains.reals import Real
from encoders.transition.system import Term

_MOST_MOVES, _BISECTIONS, _SECONDS = 40, 14, 2.0


class Undecided(Exception):
    """The solver gave no answer."""


Row: TypeAlias = tuple[Mapping[str, Fraction], tuple[str, int] | None]
"""The weights and the mode of a relation whose range is to be found."""


@dataclass
class _End:
    """The weighted sum is at most `bound`. Beyond `outer` that says nothing new."""

    row: Row
    bound: Any
    outer: Any
    before: Real
    after: Real
    applies: tuple[Term, Term]
    """Before the sample, and after it."""
    moves: int = 0

    def __post_init__(self) -> None:
        self.reached = self.bound


class Induction:
    def __init__(
        self,
        outer: Check,
        rows: Sequence[Row],
        seen: Mapping[str, list[float]],
        budget: Budget,
    ) -> None:
        self._outer, self._budget, datapath = outer, budget, outer.claim.datapath
        self._formula, self._sample, self._goes_on = outer.formula()
        self._broken = outer.broken(self._formula, self._sample, self._goes_on)
        self._convert, self._solver, self._asserted = Converter(), z3.Solver(), 0
        self.inputs: list[Fraction] = []
        """Those of the last sample that broke the claim."""
        constants = {abs(node.constant.value) for node in datapath.nodes if isinstance(node, Literal)}
        constants |= {abs(Fraction(end)) for entry in datapath.inputs for end in (entry.least, entry.most)}
        self._constants = sorted(
            {sign * c + near for c in constants for sign in (1, -1) for near in (-1, 0, 1)}
        )
        start = dict(zip(datapath.state_names, datapath.initial_state, strict=True))
        state = [self._sample.values[name] for name in datapath.state_names]
        self._ends: list[_End] = []
        for (row, mode), sign in itertools.product(rows, (1, -1)):
            weights, states = {name: sign * w for name, w in row.items()}, (state, self._sample.following)
            before, after = (self._formula.combination(weights, each) for each in states)
            applies = self._formula.applies(mode, states[0]), self._formula.applies(mode, states[1])
            with np.errstate(all="ignore"):
                totals = sum(float(w) * np.array(seen[name]) for name, w in weights.items())
            totals = np.array(totals)[
                np.isfinite(totals) & (np.array(seen[mode[0]]) == mode[1] if mode else True)
            ]
            reached = [Fraction(math.floor(x) if before.whole else x) for x in np.sort(totals)[-1:]]
            if not reached or mode is None or start[mode[0]] == mode[1]:
                reached.append(Fraction(sum(w * start[name] for name, w in weights.items())))
            span = Intervals().sum(list(weights.values()), [outer.spans.values[name] for name in weights])
            self._ends.append(_End((weights, mode), max(reached), span[1], before, after, applies))

    def certificate(self) -> tuple[Certificate, bool]:
        """The best that was found, and whether it shows the claim. May raise `Undecided`."""
        self._settle()
        holds = self._holds()
        bounded = [end for end in self._ends if not isinstance(min(end.bound, end.outer), float)]
        for end in () if holds else sorted(bounded, key=lambda end: -end.moves)[:8]:
            self._bisect(end)
            if holds := self._holds():
                break
        old = self._outer.certificate
        ranges, relations = dict(old.ranges), list(old.relations)
        for upper, lower in zip(self._ends[::2], self._ends[1::2], strict=True):
            span = -min(lower.bound, lower.outer), min(upper.bound, upper.outer)
            (weights, mode), is_new = upper.row, upper.bound < upper.outer or lower.bound < lower.outer
            if is_new and not any(isinstance(end, float) for end in span):
                if list(weights.values()) == [1] and mode is None:
                    ranges[next(iter(weights))] = span
                else:
                    relations.append(Relation(weights, span, mode))
        return replace(old, ranges=ranges, relations=relations), holds

    def _active(self) -> list[_End]:
        return [end for end in self._ends if end.bound < end.outer]

    def _model(self, goal: object) -> z3.ModelRef | None:
        """Of a sample from within the ends."""
        formula, solver = self._formula, self._solver
        solver.add([self._convert(term) for term in formula.assertions[self._asserted :]])
        self._asserted = len(formula.assertions)
        terms = formula.terms
        inside = [
            terms.Implies(end.applies[0], terms.LE(end.before.term, terms.Real(end.bound)))
            for end in self._active()
        ]
        solver.push()
        solver.add(self._convert(formula.terms.And(goal, *inside)))
        outcome = check(solver, self._budget, seconds=_SECONDS if self._outer.certificate.exact else None)
        model = solver.model() if outcome is Outcome.SAT else None
        solver.pop()
        if outcome is Outcome.UNKNOWN:
            raise Undecided
        return model

    def _value(self, model: z3.ModelRef, real: Real) -> Fraction:
        try:
            return Fraction(value(model, self._convert(real.term)))
        except Irrational:
            raise Undecided from None

    def _escape(self) -> z3.ModelRef | None:
        formula = self._formula
        passed = [
            formula.terms.And(
                end.applies[1], formula.formula(formula.less(formula.constant(end.bound), end.after))
            )
            for end in self._active()
        ]
        return self._model(formula.terms.And(self._goes_on, formula.terms.Or(passed)))

    def _holds(self) -> bool:
        if (model := self._model(self._broken)) is not None:
            inputs = self._outer.claim.datapath.inputs
            self.inputs = [self._value(model, self._sample.values[entry.name]) for entry in inputs]
        return model is None

    def _settle(self) -> None:
        while (model := self._escape()) is not None:
            for end in self._active():
                applies = value(model, self._convert(end.applies[1]))
                if applies and (passed := self._value(model, end.after)) > end.bound:
                    end.moves += 1
                    end.bound = self._threshold(passed, end) if end.moves < _MOST_MOVES else math.inf

    def _threshold(self, passed: Fraction, end: _End) -> Fraction:
        """Once an end has moved several times, it passes over thresholds at a growing pace."""
        passed = Fraction(math.ceil(passed)) if end.after.whole else passed
        passed += abs(passed) * (2 ** max(0, end.moves - 8) - 1)
        size = Fraction(2) ** (passed.numerator.bit_length() - passed.denominator.bit_length())
        powers = [sign * size * factor for sign in (1, -1) for factor in (Fraction(1, 2), 1, 2)]
        near = self._constants[bisect.bisect_left(self._constants, passed) :][:1]
        found = min(each for each in (*powers, *near) if each >= passed)
        return Fraction(math.ceil(found)) if end.after.whole else found

    def _bisect(self, end: _End) -> None:
        low, high = end.reached, min(end.bound, end.outer)
        for _ in range(_BISECTIONS):
            end.bound = Fraction(math.floor((low + high) / 2)) if end.after.whole else (low + high) / 2
            if end.bound in (low, high):
                break
            low, high = (low, end.bound) if self._escape() is None else (end.bound, high)
        end.bound = high
