"""The first samples, unrolled for z3: it finds the one input in millions that simulation misses."""

from dataclasses import replace
from fractions import Fraction

import z3

from bmc.certificates.ranges.certificate import Certificate, Claim
from bmc.certificates.ranges.check import Check
from bmc.certificates.ranges.formula import Formula
from bmc.controller.firmware.proof.stimuli import nearest
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Converter, Irrational, Outcome, check, solve, value
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import is_bounded
from encoders.controller.domains.reals import Real
from encoders.controller.queries import overflow_query, theories
from encoders.controller.simulate import Stimulus


class Unrolling:
    """Floats and operations on bits are known only within bounds, so an input found has to be tried."""

    def __init__(self, claim: Claim, exact: bool) -> None:
        self._claim, self._exact, datapath = claim, exact, claim.datapath
        self.depth = 0
        self.is_clear = True
        """Whether no run breaks the claim within `depth` samples."""
        self._ranges = {
            name: (v, v) for name, v in zip(datapath.state_names, datapath.initial_state, strict=True)
        }
        self._formula = Formula(Check(claim, Certificate(self._ranges)).spans, exact)
        self._state = [self._formula.constant(start) for start in datapath.initial_state]
        self._inputs: list[list[Real]] = []
        self._convert, self._solver, self._asserted = Converter(), z3.Solver(), 0

    def deepen(self, budget: Budget, seconds: float) -> Stimulus | None:
        """One more sample, and inputs that may break the claim in it."""
        datapath, formula, terms = self._claim.datapath, self._formula, self._formula.terms
        now = Check(self._claim, Certificate(self._ranges), inductive=False)
        formula.spans, formula.infinite = now.spans, []
        sample = formula.sample(self._state)
        goes_on = now.goes_on(formula, sample)
        broken = now.broken(formula, sample, goes_on)
        self._inputs.append([sample.values[entry.name] for entry in datapath.inputs])
        self._state, self.depth = list(sample.following), self.depth + 1
        pairs = zip(datapath.state_names, now.spans.result.following, strict=True)
        self._ranges = {name: span for name, span in pairs if is_bounded(span)}
        found = None
        if now.faults or now.bands:
            self._solver.add([self._convert(term) for term in formula.assertions[self._asserted :]])
            self._asserted = len(formula.assertions)
            self._solver.push()
            self._solver.add(self._convert(broken))
            outcome = check(self._solver, budget, seconds=seconds)
            found = self._stimulus() if outcome is Outcome.SAT else None
            self._solver.pop()
            self.is_clear &= outcome is Outcome.UNSAT
        self.is_clear &= now.is_finite
        formula.assertions.append(terms.And(goes_on, terms.Not(terms.Or(formula.infinite))))
        return found

    def _stimulus(self) -> Stimulus | None:
        model, inputs = self._solver.model(), self._claim.datapath.inputs
        try:
            numbers = [[value(model, self._convert(real.term)) for real in row] for row in self._inputs]
        except Irrational:
            return None
        return [
            [nearest(entry, Fraction(x)) for entry, x in zip(inputs, row, strict=True)] for row in numbers
        ]


def on_bits(datapath: Datapath, samples: int, budget: Budget, seconds: float) -> Stimulus | bool:
    """In bit-vectors, of a datapath of integers: inputs that end in a fault; else whether there are none."""
    query = overflow_query(replace(datapath, outputs=()), theories(datapath)[0](), samples, None)
    decision = solve(query.assertions, budget, query.wanted, seconds=seconds)
    return (
        query.stimulus(decision.values)
        if decision.outcome is Outcome.SAT
        else decision.outcome is Outcome.UNSAT
    )
