"""Look for a certificate, by the cheapest means first."""

import contextlib
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from bmc.certificates.ranges.certificate import Certificate, Claim
from bmc.certificates.ranges.check import Check
from bmc.certificates.ranges.clocks import undriven_ranges
from bmc.certificates.ranges.responses import rounded_in
from bmc.certificates.ranges.spans import Spans
from bmc.controller.firmware.proof import relations
from bmc.controller.firmware.proof.widening import Widening, from_any_state
from bmc.engines.budget import Budget
from encoders.controller.difference import needed_by
from encoders.controller.domains.intervals import ANY, Interval, is_bounded, meet
from encoders.controller.formats import Float, Format

if TYPE_CHECKING:
    from bmc.controller.firmware.proof.induction import Row

_MOST_ROWS, _MOST_MODES = 16, 12


class Prover:
    def __init__(self, claim: Claim) -> None:
        self.claim, self._datapath = claim, claim.datapath
        self.best = Check(claim, Certificate(from_any_state(claim.datapath, {})))
        """The latest whose ranges hold, whether or not they show the claim."""
        self.hints: list[list[Fraction]] = []
        """Inputs with which the solver broke the claim, from some state that may not be reachable."""
        self.was_cut_short = False
        """Whether time ran out over the reals."""
        self._is_widened = False
        self._given: dict[str, Interval] = {}

    def by_ranges(self, budget: Budget) -> Certificate | None:
        """With no solver."""
        if not self._is_widened and (self.best.needs_solver or self.claim.bands):
            self.best, self._is_widened = self._widened({}, budget), True
            if self.best.needs_solver and self._datapath.has_floats:
                undriven = undriven_ranges(self._datapath).items()
                self._given = {
                    name: span for name, span in undriven if isinstance(self._datapath.types[name], Float)
                }
                self.best = self._widened({}, budget) if self._given else self.best
        return None if self.best.needs_solver or self.best.failure else self.best.certificate

    def by_solver(self, budget: Budget, exact: bool = False) -> Certificate | None:
        self.by_ranges(budget)
        was_cut_short, self.was_cut_short = self.was_cut_short, self.was_cut_short or not exact
        for check in self._candidates(budget, exact):
            if check.decide(budget, budget.remaining() / 2 if exact else None)[0]:
                self.best = check
                return check.certificate
        self.was_cut_short = exact and was_cut_short
        return None

    def _widened(self, given: Mapping[str, Interval], budget: Budget) -> Check:
        found = Widening(self._datapath, {**self._given, **given}).certificate(budget)
        # A range that interval arithmetic finds by itself need not be stated.
        plain = Spans(self._datapath, found.ranges, {}).exact
        check = Check(
            self.claim,
            replace(found, sums={n: s for n, s in found.sums.items() if meet(plain[n], s) != plain[n]}),
        )
        return Check(self.claim, found) if check.failure else check

    @cached_property
    def _seen(self) -> dict[str, list[float]]:
        return relations.observed(self._datapath)

    def _loose(self, check: Check) -> list[str]:
        """The delays that bear on what is left to show, with ranges wider than was seen; widest first."""
        slack = {}
        for delay in needed_by(self._datapath, [*check.faults, *check.bands]).delays:
            (low, high), values = check.spans.values[delay.name], self._seen[delay.name] or [0.0]
            if delay.source in self._datapath.by_name and (low < min(values) or high > max(values)):
                slack[delay.name] = float(min(high - low, 1e300)) / (max(values) - min(values) + 1e-9)
        return sorted(slack, key=lambda name: -slack[name])[:_MOST_ROWS]

    def _candidates(self, budget: Budget, exact: bool) -> Iterator[Check]:
        from bmc.controller.firmware.proof.induction import Undecided

        yield (outer := Check(self.claim, replace(self.best.certificate, exact=exact)))
        if not outer.is_finite or outer.failure:
            return
        loose = self._loose(outer)
        equations = relations.conserved(self._datapath, self._seen, loose[:4])
        if equations:
            assumed = replace(outer.certificate, relations=list(equations.values()))
            narrowed = self._widened(self._gained(outer.certificate, assumed), budget).certificate
            yield Check(self.claim, replace(narrowed, relations=assumed.relations, exact=exact))
        rows = [{name: Fraction(1)} for name in loose if name not in equations]
        rows += relations.slopes(outer.spans, self._seen, loose[:4])
        rows += [dict(equation.weights) for equation in equations.values()]
        with contextlib.suppress(Undecided):
            found = yield from self._strengthened(outer, [(row, None) for row in rows], budget)
            # What the solver has found may narrow the rest.
            if given := self._gained(outer.certificate, found):
                narrowed = self._widened(given, budget).certificate
                self.best = Check(self.claim, replace(narrowed, relations=found.relations, exact=exact))
                yield self.best
            if modes := self._modes(self.best, loose):
                yield from self._strengthened(
                    Check(self.claim, replace(self.best.certificate, exact=exact)), modes, budget
                )

    def _strengthened(
        self, outer: Check, rows: "list[Row]", budget: Budget
    ) -> Generator[Check, None, Certificate]:
        """Yields the result if it seems to show the claim, and returns it in any case."""
        from bmc.controller.firmware.proof.induction import Induction

        induction = Induction(outer, rows, self._seen, budget)
        found, holds = induction.certificate()
        self.hints += [induction.inputs] if induction.inputs else []
        if holds or (outer.certificate.exact and rows):
            yield Check(self.claim, found)
        return found

    def _gained(self, old: Certificate, new: Certificate) -> dict[str, Interval]:
        """The ranges that have narrowed, and those that equations give."""
        given = {name: span for name, span in new.ranges.items() if span != old.ranges.get(name)}
        for relation in new.relations:
            name = next(iter(relation.weights))
            if relation.mode is None and is_bounded(span := relations.solved(name, relation, new.ranges)):
                given[name] = meet(given.get(name) or new.ranges.get(name, ANY), span)
        return {n: rounded_in(span, isinstance(self._datapath.types[n], Format)) for n, span in given.items()}

    def _modes(self, check: Check, loose: list[str]) -> "list[Row]":
        """A range for each loose delay in each state of a flag or a small state machine."""
        types = self._datapath.types
        spans = ((name, span) for name, span in check.ranges.items() if isinstance(types[name], Format))
        modes = [
            (name, x)
            for name, (low, high) in spans
            if 0 < high - low < _MOST_MODES
            for x in range(low, high + 1)
        ]
        rows: list[Row] = [
            ({name: Fraction(1)}, mode) for name in loose[:6] for mode in modes if mode[0] != name
        ]
        return rows[: 3 * _MOST_ROWS]
