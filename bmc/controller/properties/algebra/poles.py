"""Stability and minimum phase: whether the poles, or the zeros, are strictly inside the unit circle."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from bmc.controller.analysis.algebra.zeros import zero_dynamics
from bmc.controller.explain.numbers import brief, up
from bmc.controller.explain.pole_plot import pole_charts
from bmc.controller.properties.algebra.question import Evidence, Property, Question
from bmc.engines.budget import Budget
from bmc.result import Replay, Result, Scope, Verdict
from encoders.algebra.matrices import Rows, characteristic_factors
from encoders.algebra.schur import Polynomial, is_inside, radius_bounds
from encoders.controller.design import Realization, StateSpace, TransferFunction

_ON_THE_CIRCLE = 1 + Fraction(1, 2**59)
_HAIR = Fraction(1, 10**12)
_DEGENERATE = "the transfer function has deficient rank (with one output: is zero), so every z is a zero"


@dataclass(frozen=True)
class Roots:
    """The largest modulus is from `low` to `high`."""

    noun: str
    count: int
    low: Fraction
    high: Fraction

    @staticmethod
    def of(noun: str, factors: Sequence[Polynomial]) -> "Roots":
        return Roots(noun, sum(len(factor) - 1 for factor in factors), *radius_bounds(factors))

    @property
    def inside(self) -> bool:
        return self.low < 1

    @property
    def on_circle(self) -> bool:
        return not self.inside and self.high <= _ON_THE_CIRCLE

    def __str__(self) -> str:
        if not self.count:
            return f"there are no {self.noun}s"
        if self.on_circle:
            return f"{self.noun} on the unit circle"
        middle = (self.low + self.high) / 2 if self.low else self.low
        radius = brief(middle, max(5, len(str(int(1 / abs(1 - middle)))) + 1))
        if self.inside:
            return f"every {self.noun} is inside the unit circle (largest radius {radius})"
        return f"{self.noun} outside the unit circle, at radius {radius}"


def dynamics(name: str, system: StateSpace) -> Rows | None:
    """The matrix whose eigenvalues the property is about; None if every z is a zero."""
    return system.a if name == "stability" else zero_dynamics(system.a, system.b, system.c, system.d)


def _roots(name: str, matrix: Rows) -> Roots:
    return Roots.of("pole" if name == "stability" else "zero", characteristic_factors(matrix))


def _decide(question: Question, budget: Budget) -> Result:
    name = question.name
    ours, ideal = dynamics(name, question.quantized), dynamics(name, question.ideal)
    roots = None if ours is None else _roots(name, ours)
    holds = roots is not None and roots.inside
    budget.check()
    factors = characteristic_factors(ideal or [])
    ideal_holds = ideal is not None and all(map(is_inside, factors))
    blame, advice = question.comparison(
        holds, ideal_holds, "stable" if name == "stability" else "minimum-phase"
    )
    # In doubles, c2d leaves an integrator's pole a hair to either side of 1. More bits are no cure for that.
    marginal = ideal_holds and not all(is_inside(factor, 1 - _HAIR) for factor in factors)
    if marginal and roots:
        blame, advice = f"the ideal system has a {roots.noun} within {brief(_HAIR)} of the unit circle", []
    if roots and not holds and name == "stability":
        advice += _stability_advice(question, roots, ideal_holds and not marginal)
    if holds and name == "stability" and question.model.plant_bounds:
        advice.append("this is for the nominal plant; robust-stability covers its intervals")
    return Result(
        name,
        Verdict.HOLDS if holds else Verdict.VIOLATED,
        Scope.UNBOUNDED,
        f"{roots or _DEGENERATE}; {blame}",
        values={"ideal_holds": str(int(ideal_holds))} | ({"radius": up(roots.high, 20)} if roots else {}),
        notes=advice,
        figures=pole_charts(question.ideal, question.quantized) if roots and roots.count else (),
    )


def _stability_advice(question: Question, roots: Roots, ideal_holds: bool) -> list[str]:
    design = question.model.design
    if design.realization in (Realization.DDFI, Realization.CDDFI) and roots.on_circle:
        return ["the delta form of DFI sums its input, which puts poles at 1; DDFII and TDDFII do not"]
    if ideal_holds:
        direct = isinstance(design.system, TransferFunction) and len(design.system.den) > 3
        cascade = design.realization is not None and design.realization.is_cascade
        return ["or use second-order sections, whose poles move less: --realization CDFI"] * (
            direct and not cascade
        )
    if question.is_closed:
        return []
    if roots.high <= 1 + Fraction(1, 256):
        return [
            "an integrator is not stable alone: check the closed loop, with a plant or K and --closed-loop"
        ]
    if isinstance(design.system, StateSpace):
        return ["the matrices are read as discrete-time; a continuous-time design needs c2d first"]
    return []


def _recheck(question: Question, evidence: Evidence | None) -> Replay:
    """The coefficients are the whole evidence: the roots are located again from the model."""
    matrix = dynamics(question.name, question.quantized)
    if matrix is None:
        return Replay(True, _DEGENERATE)
    roots = _roots(question.name, matrix)
    return Replay(not roots.inside, str(roots))


ROOTS = Property(_decide, _recheck)
