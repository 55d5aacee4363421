"""Decides a frequency property, for every frequency and not on a grid."""

from dataclasses import replace

from bmc.controller.model import Controller
from bmc.controller.properties.frequency import bode, margins, response
from bmc.controller.properties.frequency.finder import Finder
from bmc.controller.properties.frequency.witness import UNSTABLE
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Datapath
from encoders.controller.frequency import GAIN_MARGIN, PHASE_MARGIN, RESPONSE, Responses
from encoders.controller.transfer import loop_gains

PROPERTIES = (RESPONSE, GAIN_MARGIN, PHASE_MARGIN)


def require(name: str, model: Controller, datapath: Datapath) -> None:
    if name != RESPONSE and not loop_gains(datapath):
        raise model.error(f"{name} needs a loop: give a plant, or K with --closed-loop", f"{name.replace('-', '_')}_limit")


def decide(name: str, model: Controller, datapath: Datapath, finder: Finder) -> Result:
    responses = Responses(datapath, model.frequency)
    if responses.lacks_stability(name):
        lack = "frequency response" if name == RESPONSE else "margin"
        return Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, f"{UNSTABLE}, so it has no {lack}")
    result = response.check(responses, finder) if name == RESPONSE else margins.check(name, responses, finder)
    notes = ["It is the response while no clamp or dead zone acts."] * (not datapath.is_linear)
    return replace(
        result,
        notes=[*result.notes, *notes],
        figures=bode.charts(name, responses, result.numbers.get("share_of_rate")),
        certificate={"method": "frequency"} if result.verdict is Verdict.HOLDS else {},
    )
