"""What shows a frequency specification to be broken, rechecked in exact arithmetic with no search."""

from fractions import Fraction

from bmc.controller.model import Controller
from bmc.errors import ReplayMismatch
from bmc.result import Replay, Result, Verdict
from encoders.controller.datapath import Datapath
from encoders.controller.frequency import (
    GAIN_MARGIN,
    RESPONSE,
    FrequencySpec,
    Gain,
    GainMargin,
    Phase,
    PhaseMargin,
    Requirement,
    Responses,
    share_of,
)

UNSTABLE = "with the quantized coefficients it is not stable"
_MOST_DIGITS = 400


def recheck(model: Controller, datapath: Datapath, result: Result) -> Replay:
    if result.verdict is not Verdict.VIOLATED:
        return Replay(None, "this verdict has no counterexample")
    responses, name = Responses(datapath, model.frequency), result.property
    if responses.lacks_stability(name):
        return Replay(True, UNSTABLE)
    if not result.evidence:
        return Replay(False, "with the quantized coefficients it is stable")
    text = result.evidence.get("cosine" if name == RESPONSE else "change")
    if not isinstance(text, str) or len(text) > _MOST_DIGITS or "e" in text.lower():
        raise ReplayMismatch("the evidence is not a number")
    for requirement in responses.requirements(name):
        if name == RESPONSE and is_broken_at(requirement, Fraction(text)):
            return Replay(True, breach(requirement, Fraction(text), model.frequency))
        if name != RESPONSE and is_broken_by(requirement, float(Fraction(text))):
            return Replay(True, upset(requirement, float(Fraction(text))))
    if name == RESPONSE:
        return Replay(False, f"every limit is met at {frequency(share_of(Fraction(text)), model.frequency)}")
    what = "gain" if name == GAIN_MARGIN else "phase"
    return Replay(False, f"that change of {what} leaves the loop stable, or is beyond the limit")


def is_broken_at(requirement: Requirement, cosine: Fraction) -> bool:
    (low, high), quantity, limit = requirement.cosines, requirement.quantity, requirement.limit
    assert isinstance(quantity, Gain | Phase)
    return limit is not None and low <= cosine <= high and quantity.exceeds(limit, cosine)


def is_broken_by(requirement: Requirement, change: float) -> bool:
    quantity, limit = requirement.quantity, requirement.limit
    assert isinstance(quantity, GainMargin | PhaseMargin)
    return limit is not None and abs(change) < limit and quantity.is_unstable_with(change)


def frequency(share: float, spec: FrequencySpec) -> str:
    return f"{share * spec.rate:.6g} Hz" if spec.rate else f"{share:.6g} of the sample rate"


def breach(requirement: Requirement, cosine: Fraction, spec: FrequencySpec) -> str:
    value, limit = requirement.quantity.at(cosine), requirement.limit or 0.0
    what = {
        "rise": f"is {value:.4g} dB above the design's; the limit is {limit:g} dB",
        "fall": f"is {value:.4g} dB below the design's; the limit is {limit:g} dB",
        "phase": f"is {abs(value):.4g} degrees from the design's; the limit is {limit:g}",
        "ceiling": f"is {value:.6g} dB; the mask allows at most {limit:g} dB",
        "floor": f"is {-value:.6g} dB; the mask needs at least {-limit:g} dB",
    }[requirement.role]
    subject = "phase" if requirement.role == "phase" else "gain"
    channel = requirement.channel and f" from {requirement.channel}"
    return f"at {frequency(share_of(cosine), spec)} the {subject}{channel} {what}"


def upset(requirement: Requirement, change: float) -> str:
    if isinstance(requirement.quantity, GainMargin):
        what, unit = f"{abs(change):.4g} dB {'more' if change > 0 else 'less'} gain", "dB"
    else:
        what, unit = f"its phase turned by {change:.4g} degrees", "degrees"
    cut = requirement.channel and f" at {requirement.channel}"
    return f"the loop is unstable with {what}{cut}; the margin must be {requirement.limit:g} {unit}"
