"""`frequency-response`: the gain and phase with quantized coefficients, against the design or a mask."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

from bmc.controller.analysis.algebra.signs import suspects
from bmc.controller.explain.numbers import down, up
from bmc.controller.properties.frequency.witness import breach, frequency, is_broken_at
from bmc.engines.budget import Budget
from bmc.result import Result, Scope, Verdict
from encoders.controller.frequency import RESPONSE, FrequencySpec, Requirement, Responses, share_of

_MOST_TRIED = 64
_ACCURACY = 1e-3
"""Of a measured change, as a share of it."""
_NEGLIGIBLE = 1e-9
_GROSS = {"rise": 40.0, "fall": 40.0, "phase": 89.0}
"""A change past this, as where a zero on the circle has moved, is not bounded further."""


@dataclass(frozen=True)
class _Peak:
    requirement: Requirement
    cosine: Fraction
    reached: float
    proved: float


def check(responses: Responses, budget: Budget) -> Result:
    spec, requirements = responses.spec, responses.requirements(RESPONSE)
    undecided = None
    for requirement in requirements:
        if requirement.limit is None:
            continue
        for cosine in islice(suspects(requirement, requirement.limit, budget), _MOST_TRIED):
            if is_broken_at(requirement, cosine):
                return _violated(responses, _peak(requirement, budget, cosine).cosine, requirement)
            undecided = cosine
    if undecided is not None:
        where = frequency(share_of(undecided), spec)
        return Result(
            RESPONSE, Verdict.UNKNOWN, Scope.UNBOUNDED, f"at {where} it is too close to a limit to tell"
        )
    peaks = [_peak(entry, budget, entry.cosines[1]) for entry in requirements if entry.role in _GROSS]
    values, clauses = {}, ["the gain keeps to its mask at every frequency"] * bool(spec.mask)
    for noun, prefix, unit in (("gain", "", "dB"), ("phase", "phase_", "degrees")):
        if group := [peak for peak in peaks if (peak.requirement.role == "phase") == (noun == "phase")]:
            worst, proved = max(group, key=lambda peak: peak.reached), max(peak.proved for peak in group)
            reached = min(max(worst.reached, 0.0), 1000.0)
            values[f"{prefix}reached"] = down(Fraction(reached), 6)
            if math.isfinite(proved):
                values[f"{prefix}proved"] = up(Fraction(proved), 6)
            size = (
                f"at most {up(Fraction(proved), 4)}" if math.isfinite(proved) else f"at least {reached:.4g}"
            )
            limit = "" if worst.requirement.limit is None else f", within {worst.requirement.limit:g}"
            where = f" (most at {frequency(share_of(worst.cosine), spec)})" * (reached > 0)
            clauses.append(f"the {noun} moves by {size} {unit}{where}{limit}")
    verdict = Verdict.HOLDS if RESPONSE in spec.limited else Verdict.MEASURED
    notes = _band_notes(spec) if peaks else []
    return Result(RESPONSE, verdict, Scope.UNBOUNDED, "; ".join(clauses), values=values, notes=notes)


def _peak(requirement: Requirement, budget: Budget, start: Fraction) -> _Peak:
    """Raise the level until nothing is beyond it, then bisect. It starts from the value at `start`."""

    def value(cosine: Fraction) -> float:
        found = requirement.quantity.at(cosine)
        return abs(found) if requirement.role == "phase" else found

    best = _Peak(requirement, start, value(start), math.inf)
    gross = _GROSS.get(requirement.role, (requirement.limit or 0) + 40)
    floor = max(best.reached, 0.0) if requirement.role in _GROSS else best.reached
    if floor == 0 and next(suspects(requirement, 0, budget), None) is None:
        return replace(best, proved=0.0)
    step = max(_NEGLIGIBLE, _ACCURACY * abs(floor))
    while floor < gross and best.proved - floor > max(_NEGLIGIBLE, _ACCURACY * abs(floor)):
        level = min(floor + step, (floor + best.proved) / 2, gross)
        if (cosine := next(suspects(requirement, level, budget), None)) is None:
            best = replace(best, proved=level)
            continue
        if (found := value(cosine)) > best.reached:
            best = replace(best, cosine=cosine, reached=found)
        floor, step = max(level, found), max(8 * step, _ACCURACY * abs(found) if found < gross else 0)
    if requirement.limit is not None and best.reached <= requirement.limit:
        return replace(best, proved=min(best.proved, requirement.limit))
    return best


def _violated(responses: Responses, cosine: Fraction, requirement: Requirement) -> Result:
    spec, value = responses.spec, requirement.quantity.at(cosine)
    notes = _band_notes(spec) if requirement.role in _GROSS else []
    blame = "Give the coefficients more fractional bits, or use second-order sections. See `bmc tune`."
    if requirement.role not in _GROSS:
        ideal = responses.channels[requirement.channel][1]
        designed = replace(
            requirement.quantity, ratio=ideal if requirement.role == "ceiling" else ideal.inverse
        )
        if is_broken_at(replace(requirement, quantity=designed), cosine):
            blame = "The ideal design breaks the mask there too, so quantization is not to blame."
    values = {"share_of_rate": down(Fraction(share_of(cosine)), 9)}
    if math.isfinite(value):
        shown = (
            -value if requirement.role == "floor" else abs(value) if requirement.role == "phase" else value
        )
        values["reached"] = down(Fraction(shown), 6)
    return Result(
        RESPONSE,
        Verdict.VIOLATED,
        Scope.UNBOUNDED,
        breach(requirement, cosine, spec),
        values=values,
        notes=[*notes, blame],
        evidence={"cosine": str(cosine)},
    )


def _band_notes(spec: FrequencySpec) -> list[str]:
    if spec.bands == FrequencySpec.bands:
        return ["This covers every frequency up to half the sample rate; band = [f1 f2] narrows it."]
    edges = ", ".join(f"{frequency(low, spec)} to {frequency(high, spec)}" for low, high in spec.bands)
    return [f"This covers every frequency from {edges}."]
