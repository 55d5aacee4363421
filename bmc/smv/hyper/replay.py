"""Rechecks a HyperLTL result on the evaluator of the source models, trusting nothing, and says how far."""

from collections.abc import Sequence

from bmc.errors import ReplayMismatch
from bmc.result import Replay, Result, Verdict
from bmc.smv.hyper.inner_block import InnerSearch
from bmc.smv.hyper.read import HyperModel, fallible
from bmc.smv.hyper.runs import beside, settling_step, together, truth
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.enumeration import TooLarge
from bmc.smv.semantics.evaluate import Fault, Unassigned
from bmc.smv.semantics.runs import Run, replayed, unfairness
from bmc.smv.single import replay as single
from encoders.temporal.formula import negation, normal_form

_WORK = 150_000
"""For the search of inner runs: about a tenth of a second."""
_FIT = "the runs fit the model"


def replay(model: HyperModel, options: SmvOptions, result: Result, edited: bool) -> Replay:
    if result.evidence.get("check") != "HyperLTL":
        found = [single.replay(each, result, edited) for each in fallible(model, options)]
        nothing = Replay(False, "no model can deadlock or lack a fair run")
        return max(
            found, key=lambda each: (each.reproduced is not False, bool(each.reproduced)), default=nothing
        )
    outer = model.blocks[0]
    if result.verdict is not (Verdict.VIOLATED if outer[0].universal else Verdict.HOLDS):
        if result.verdict is Verdict.VIOLATED and not result.traces:
            return Replay(
                None, "that no run is a witness rests on a search of them all, which no trace can show"
            )
        return Replay(False, "runs show only that a forall is false, or that an exists is true")
    if [trace.name for trace in result.traces] != [trace.name for trace in outer]:
        return Replay(False, f"it needs one run for each of {', '.join(trace.name for trace in outer)}")
    try:
        runs = [replayed(own.model, trace, edited) for own, trace in zip(outer, result.traces, strict=True)]
        return _judged(model, runs)
    except ReplayMismatch as mismatch:
        return Replay(False, f"it is not a run of the model: {mismatch}")
    except Unassigned:
        return Replay(False, "a step lacks an input that the formula reads")
    except Fault as fault:
        raise fault.place.error(fault.message) from None


def _judged(model: HyperModel, runs: Sequence[Run]) -> Replay:
    outer, joint = model.blocks[0], together(runs)
    found, marked = _unmatched(model, joint) if model.blocks[1:] else _evaluated(model, joint)
    traces = beside(outer, runs, marked)
    for trace, run in zip(outer, runs, strict=True):
        if run.loop is not None and (why := unfairness(trace.model, run)):
            return Replay(False, f"run {trace.name} is not fair: {why}", traces)
        if run.loop is None and not trace.model.plainly_fair and found.reproduced:
            found = Replay(
                None, f"{found.summary}, but that run {trace.name} goes on fairly was not rechecked"
            )
    return Replay(found.reproduced, found.summary, traces)


def _evaluated(model: HyperModel, joint: Run) -> tuple[Replay, int | None]:
    wanted = not model.prefix[0].universal
    value = str(wanted).lower()
    if truth(model.body, joint) is not wanted:
        return Replay(False, f"the runs do not make the formula {value}"), None
    return Replay(True, f"{_FIT}, and the formula is {value} on them"), settling_step(model.body, joint)


def _unmatched(model: HyperModel, joint: Run) -> tuple[Replay, int | None]:
    inner = model.blocks[1]
    names = " and ".join(trace.name for trace in inner)
    unchecked = Replay(None, f"{_FIT}; what the formula says of every {names} was not rechecked")
    if model.blocks[2:]:
        return Replay(None, f"{unchecked.summary}, since further quantifiers follow"), None
    universal = inner[0].universal
    matrix = normal_form(negation(model.body) if universal else model.body)
    search = InnerSearch([trace.model for trace in inner], matrix, _WORK)
    value = str(not universal).lower()
    try:
        if search.finds_partner(joint):
            feat = "outlives it" if joint.loop is None else f"makes the body {value}"
            return Replay(False, f"a candidate for {names} {feat}"), None
    except TooLarge:
        return Replay(None, f"{unchecked.summary}, since there are too many candidates"), None
    summary = f"{_FIT}, and every candidate for {names} was tried: none makes the body {value}"
    return Replay(True, summary), None if universal else search.dies
