"""`gain-margin` and `phase-margin` of the loop with quantized coefficients, cut at the plant's input.

A stable loop stays stable until a change of gain or phase takes its Nyquist curve through -1. So the margin
is the least such change over all frequencies, and a violation is a change within the limit that makes the
loop unstable.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from bmc.controller.analysis.algebra.signs import suspects
from bmc.controller.explain.numbers import down, up
from bmc.controller.properties.frequency.witness import frequency, is_broken_by, upset
from bmc.engines.budget import Budget
from bmc.result import Result, Scope, Verdict
from encoders.controller.frequency import GAIN_MARGIN, Requirement, Responses, share_of
from encoders.controller.transfer import loop_gains

MOST_GAIN, MOST_PHASE = 200.0, 180.0
_ACCURACY = 1e-6
_MOST_CROSSINGS = 600


@dataclass(frozen=True)
class _Margin:
    requirement: Requirement
    proved: float
    reached: float | None = None
    share: float = 0.0


def check(name: str, responses: Responses, budget: Budget) -> Result:
    most, unit = (MOST_GAIN, "dB") if name == GAIN_MARGIN else (MOST_PHASE, "degrees")
    requirements = responses.requirements(name)
    least = min((_least(entry, most, budget) for entry in requirements), key=lambda margin: margin.proved)
    requirement, limit = least.requirement, least.requirement.limit
    values = {"proved": down(Fraction(least.proved), 6)}
    summary = f"over {most:g} dB" if name == GAIN_MARGIN else "no change of phase makes the loop unstable"
    if least.reached is not None:
        values["reached"] = up(Fraction(least.reached), 6)
        cut = requirement.channel and f", cut at {requirement.channel}"
        summary = f"{least.reached:.4g} {unit} at {frequency(least.share, responses.spec)}{cut}"
    notes = []
    if least.reached is not None:
        loops = loop_gains(responses.datapath, ideal=True)
        ideal = loops.get(requirement.channel) or next(iter(loops.values()))
        designed = _least(
            replace(requirement, quantity=replace(requirement.quantity, ratio=ideal)), most, budget
        )
        if designed.reached is not None:
            notes.append(f"With the ideal coefficients it is {designed.reached:.4g} {unit}.")
    result = Result(name, Verdict.MEASURED, Scope.UNBOUNDED, summary, values=values, notes=notes)
    if limit is None:
        return result
    if limit <= least.proved or all(next(suspects(r, limit, budget), None) is None for r in requirements):
        return replace(result, verdict=Verdict.HOLDS, summary=f"{summary}; the limit is {limit:g}")
    beyond = min((least.reached or 0) * (1 + 100 * _ACCURACY), ((least.reached or 0) + limit) / 2)
    for change in (beyond, -beyond):
        if is_broken_by(requirement, change):
            summary, evidence = f"{summary}: {upset(requirement, change)}", {"change": str(Fraction(change))}
            return replace(result, verdict=Verdict.VIOLATED, summary=summary, evidence=evidence)
    return replace(result, verdict=Verdict.UNKNOWN, summary=f"{summary}, too close to the limit to tell")


def _least(requirement: Requirement, most: float, budget: Budget) -> _Margin:
    """Each crossing found lowers the level, until none is left below it."""
    margin = _Margin(requirement, most)
    for _ in range(_MOST_CROSSINGS):
        if (cosine := next(suspects(requirement, margin.proved, budget), None)) is None:
            return margin
        reached = min(requirement.quantity.at(cosine), margin.proved)
        margin = _Margin(requirement, reached * (1 - _ACCURACY), reached, share_of(cosine))
    return replace(margin, proved=0.0)
