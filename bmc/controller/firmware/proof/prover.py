"""Look for a certificate, by the cheapest means first."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from bmc.certificates.ranges.certificate import Certificate, Claim
from bmc.certificates.ranges.check import Check
from bmc.certificates.ranges.responses import rounded_in
from bmc.certificates.ranges.spans import Spans
from bmc.controller.firmware.proof import relations
from bmc.controller.firmware.proof.widening import Widening, from_any_state
from bmc.engines.budget import Budget
from encoders.controller.difference import needed_by
from encoders.controller.domains.intervals import ANY, Interval, is_bounded, meet
from encoders.controller.formats import Format

_MOST_ROWS = 16
_SECONDS = 3.0


class Prover:
    def __init__(self, claim: Claim) -> None:
        self.claim, self._datapath = claim, claim.datapath
        self.best = Check(claim, Certificate(from_any_state(claim.datapath, {})))
        """The latest whose ranges hold, whether or not they show the claim."""
        self.hints: list[list[Fraction]] = []
        """Inputs with which the solver broke the claim, from some state that may not be reachable."""
        self._is_widened = False

    def by_ranges(self, budget: Budget) -> Certificate | None:
        """With no solver."""
        if not self._is_widened and (self.best.needs_solver or self.claim.bands):
            self.best, self._is_widened = self._widened({}, budget), True
        return None if self.best.needs_solver or self.best.failure else self.best.certificate

    def by_solver(self, budget: Budget, exact: bool = False) -> Certificate | None:
        self.by_ranges(budget)
        for check in self._candidates(budget, exact):
            if check.decide(budget, seconds=max(_SECONDS, budget.remaining() / 3))[0]:
                self.best = check
                return check.certificate
        return None

    def _widened(self, given: Mapping[str, Interval], budget: Budget) -> Check:
        found = Widening(self._datapath, given).certificate(budget)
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
        from bmc.controller.firmware.proof.induction import Induction, Undecided

        def changed(check: Check, **changes: object) -> Check:
            return Check(self.claim, replace(check.certificate, exact=exact, **changes))  # type: ignore[arg-type]

        yield (outer := changed(self.best))
        if not outer.is_finite or outer.failure:
            return
        loose = self._loose(outer)
        equations = relations.conserved(self._datapath, self._seen, loose[:4])
        rows = [{name: Fraction(1)} for name in loose if name not in equations]
        rows += [
            *relations.slopes(outer.spans, self._seen, loose[:4]),
            *(each.weights for each in equations.values()),
        ]  # type: ignore[list-item]
        with contextlib.suppress(Undecided):
            induction = Induction(outer, rows, self._seen, budget)
            found, holds = induction.certificate()
            self.hints += [induction.inputs] if induction.inputs else []
            if holds:
                yield Check(self.claim, found)
            # What the solver has found may narrow the rest.
            given = {
                name: found.ranges[name]
                for name in loose
                if found.ranges[name] != outer.certificate.ranges[name]
            }
            for relation in (each for each in found.relations if each.span[0] == each.span[1]):
                name = next(iter(relation.weights))
                span = meet(found.ranges.get(name, ANY), relations.solved(name, relation, found.ranges))
                if is_bounded(span):
                    given[name] = span
            given = {
                n: rounded_in(span, isinstance(self._datapath.types[n], Format)) for n, span in given.items()
            }
            if given:
                self.best = changed(self._widened(given, budget), relations=found.relations)
                yield self.best
