"""Recheck a result by running its inputs, with no solver and no compiler."""

from fractions import Fraction

from bmc.controller.explain.runs import number, stimulus
from bmc.controller.firmware.explain.witness import Witness, table, worst_error
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.properties.cycles import cycle_in
from bmc.controller.firmware.properties.linear import Linear
from bmc.controller.firmware.question import (
    ERROR,
    LIMIT_CYCLE,
    PROPERTIES,
    RESPONSE,
    STABILITY,
    Question,
)
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.run import Run
from bmc.errors import ReplayMismatch
from bmc.phrases import counted
from bmc.result import Replay, Result, Trace, Verdict


def replay(model: Firmware, options: FirmwareOptions, result: Result, edited: bool) -> Replay:
    if result.property == STABILITY:
        (linear := Linear(model)).require()
        found = linear.stability()
        return Replay(found.verdict is Verdict.VIOLATED, found.summary)
    try:
        question, run = recorded_run(model, result, edited)
        if result.property == LIMIT_CYCLE:
            cycle = cycle_in(run, edited)
            return Replay(cycle is not None, str(cycle or "the output comes to rest"), [table(question, run)])
        if result.verdict is not Verdict.VIOLATED:
            reached = worst_error(question, run)[2] >= number(result.values, "reached") * (
                1 - Fraction(1, 10**12)
            )
            return Replay(reached, Witness(question, run).summary, [table(question, run)])
        if (last := question.goal.first(run)) is None:
            return Replay(False, f"it holds in these {counted(len(run), 'sample')}", [table(question, run)])
        witness = Witness(question, run.until(last))
        if not edited:
            _compare(result.traces[0], witness.trace())
        return Replay(True, witness.summary, [witness.trace()])
    except ReplayMismatch as mismatch:
        return Replay(False, str(mismatch))
    except Imprecise:
        return Replay(False, "the run cannot be followed precisely enough")


def recorded_run(model: Firmware, result: Result, edited: bool) -> tuple[Question, Run]:
    needs = {
        ERROR: model.datapath.outputs,
        RESPONSE: model.response_limit,
        LIMIT_CYCLE: model.datapath.outputs,
    }
    if result.property not in PROPERTIES or not needs.get(result.property, True) or not result.traces:
        raise ReplayMismatch(f"this program has no property {result.property!r}, or there is no run")
    question = Question(model, result.property)
    if result.property == ERROR and question.limit is None and result.verdict is Verdict.VIOLATED:
        question = Question(model, ERROR, number(result.values, "limit"))
    return question, Run(
        question.datapath, stimulus(question.datapath, result.traces[0], result.evidence, edited)
    )


def _compare(recorded: Trace, found: Trace) -> None:
    """The ideal system's last digits may differ between releases, so only the program's own numbers count."""
    if (recorded.first, len(recorded.steps)) != (found.first, len(found.steps)):
        raise ReplayMismatch("it fails at another sample than the one recorded")
    for sample, (old, new) in enumerate(zip(recorded.steps, found.steps, strict=True), found.first):
        for name, text in old.items():
            if new.get(name, text) != text and not name.startswith(("ideal", "error", "plant.")):
                raise ReplayMismatch(
                    f"{name} at sample {sample} is {new[name][:40]}, not the {str(text)[:40]} recorded"
                )
