"""Check a `ranges` certificate: by interval arithmetic, by impulse responses, and then by z3."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

from bmc.certificates.ranges.certificate import Certificate, Claim, Relation
from bmc.certificates.ranges.clocks import undriven_ranges
from bmc.certificates.ranges.responses import Responses, rounded_in
from bmc.certificates.ranges.spans import Spans
from bmc.engines.budget import Budget
from encoders.controller.domains.intervals import contains, is_bounded, meet, span_of
from encoders.controller.formats import Float, Format

if TYPE_CHECKING:
    from bmc.certificates.ranges.formula import Formula
    from encoders.controller.domains.reals import Real
    from encoders.controller.step import Step
    from encoders.transition.system import Term


class Check:
    def __init__(self, claim: Claim, certificate: Certificate, inductive: bool = True) -> None:
        """Unless `inductive`, only one sample from within the ranges is looked at."""
        self.claim, self.certificate, datapath = claim, certificate, claim.datapath
        self.ranges = {
            delay.name: meet(span_of(delay.type), rounded_in(span, isinstance(delay.type, Format)))
            for delay in datapath.delays
            if is_bounded(span := certificate.ranges.get(delay.name, span_of(delay.type)))
        }
        self.spans = Spans(datapath, self.ranges, certificate.sums)
        self.failure = self._initial_failure()
        """What is wrong with the certificate, if that is seen without a solver."""
        values, sources = self.spans.values, dict(zip(datapath.state_names, datapath.sources, strict=True))
        self.moving = {
            name: span for name, span in self.ranges.items() if not contains(span, values[sources[name]])
        }
        """The ranges that are left for the solver."""
        if inductive and (self.moving or certificate.sums):
            self._by_responses(sources)
        if inductive and any(isinstance(datapath.types[name], Float) for name in self.moving):
            for name, span in undriven_ranges(datapath).items():
                if name in self.moving and contains(self.moving[name], span):
                    del self.moving[name]
        self.faults = [
            n for n, flag in self.spans.result.faults.items() if flag is not False and n not in claim.ending
        ]
        self.bands = {name: band for name, band in claim.bands.items() if not contains(band, values[name])}
        """Those of the faults and of the bands that are left for the solver."""

    def _initial_failure(self) -> str:
        datapath = self.claim.datapath
        start = dict(zip(datapath.state_names, datapath.initial_state, strict=True))
        units = [Relation({name: Fraction(1)}, span) for name, span in self.ranges.items()]
        for relation in (*units, *self.certificate.relations):
            total = sum(weight * start[name] for name, weight in relation.weights.items())
            applies = relation.mode is None or start[relation.mode[0]] == relation.mode[1]
            if applies and not contains(relation.span, (total, total)):
                return f"the initial state is outside the range of {', '.join(relation.weights)}"
        return ""

    def _by_responses(self, sources: Mapping[str, str]) -> None:
        responses, types = Responses(self.spans, self.certificate.sums), self.claim.datapath.types
        for name, span in self.certificate.sums.items():
            if name not in responses.sums or not contains(span, responses.sums[name]):
                self.failure = (
                    self.failure or f"the impulse response does not keep the sum {name} in its range"
                )
        for name, bound in responses.delays.items():
            if name in self.moving:
                bound = rounded_in(bound, isinstance(types[name], Format))
                after = self.spans.values[sources[name]]
                if contains(self.moving[name], (max(bound[0], after[0]), min(bound[1], after[1]))):
                    del self.moving[name]

    @property
    def needs_solver(self) -> bool:
        return bool(self.moving or self.faults or self.bands or self.certificate.relations)

    @property
    def is_finite(self) -> bool:
        """The reals have no infinity, so the solver can help only if the floats in the state have ranges."""
        return all(
            delay.name in self.ranges for delay in self.claim.datapath.delays if isinstance(delay.type, Float)
        )

    def formula(self) -> "tuple[Formula, Step[Real], Term]":
        """One sample from any state that the certificate allows, and the condition that the run goes on."""
        from bmc.certificates.ranges.formula import Formula

        formula = Formula(self.spans, self.certificate.exact)
        sample = formula.sample()
        state = [sample.values[name] for name in self.claim.datapath.state_names]
        assumed = [formula.holds(relation, state) for relation in self.certificate.relations]
        formula.assertions += assumed
        return formula, sample, self.goes_on(formula, sample)

    def goes_on(self, formula: "Formula", sample: "Step[Real]") -> "Term":
        ends = [formula.formula(flag) for name, flag in sample.faults.items() if name in self.claim.ending]
        return formula.terms.Not(formula.terms.Or(ends))

    def broken(self, formula: "Formula", sample: "Step[Real]", goes_on: "Term") -> "Term":
        """The claim fails in this sample."""
        terms = formula.terms
        outside = terms.Or(formula.outside(sample.values[name], band) for name, band in self.bands.items())
        faults = [formula.formula(sample.faults[name]) for name in self.faults]
        return terms.Or(*faults, *formula.infinite, terms.And(goes_on, outside))

    def obligation(self) -> "list[Term]":
        """Must be unsatisfiable."""
        from bmc.certificates.ranges import bits

        kept = [
            *(Relation({name: Fraction(1)}, span) for name, span in self.moving.items()),
            *self.certificate.relations,
        ]
        if self.certificate.exact and bits.needs_bits(self.claim.datapath):
            return bits.obligation(self.claim, self.ranges, self.certificate.relations, kept)
        formula, sample, goes_on = self.formula()
        left = [formula.terms.Not(formula.holds(relation, sample.following)) for relation in kept]
        failed = formula.terms.Or(
            self.broken(formula, sample, goes_on), formula.terms.And(goes_on, formula.terms.Or(left))
        )
        return [*formula.assertions, failed]

    def decide(self, budget: Budget, seconds: float | None = None) -> tuple[bool | None, str]:
        """Whether the certificate is right, or None if the solver cannot say; and why."""
        if self.failure:
            return False, self.failure
        if not self.needs_solver:
            return True, "interval arithmetic and impulse responses confirm every range"
        if not self.is_finite:
            return False, "a float in the state has no range"
        from bmc.engines.solvers.smt import Outcome, solve

        decision = solve(self.obligation(), budget, seconds=seconds)
        if decision.outcome is Outcome.UNKNOWN:
            return None, f"z3 could not check the certificate: {decision.reason}"
        if decision.outcome is Outcome.SAT:
            return False, "z3 finds a sample that leaves the certificate's ranges, or that has a fault"
        return True, "z3 confirms that no sample leaves the ranges or has a fault"
