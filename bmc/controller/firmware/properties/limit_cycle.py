"""`limit-cycle`: whatever came before, once the inputs are at rest the outputs come to rest too."""

import contextlib
import itertools
from dataclasses import replace
from typing import Any

from bmc.controller.explain.runs import coded_inputs
from bmc.controller.firmware.explain.results import certificate_of, inputs_of
from bmc.controller.firmware.explain.witness import table
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.proof.prover import Prover
from bmc.controller.firmware.proof.stimuli import Stimuli
from bmc.controller.firmware.properties.cycles import at_rest, orbit, resting_outputs, unrest
from bmc.controller.firmware.properties.settling import settles
from bmc.controller.firmware.question import LIMIT_CYCLE, Question
from bmc.controller.search.deep import WORK
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Result, Scope, Verdict


def decide(question: Question, options: FirmwareOptions, budget: Budget) -> Result:
    rest = resting_outputs(question.datapath)
    if found := _search(question, rest, 40, budget):
        return found
    for wraps in (False, True)[: (1 + question.can_wrap) * (rest is not None)]:
        with contextlib.suppress(OutOfTime):
            part, prover = budget.part(budget.remaining() / 3), Prover(question.claim(wraps))
            if (
                rest
                and (prover.by_ranges(part) or prover.by_solver(part))
                and (why := settles(prover.best, rest, part))
            ):
                summary, certificate = f"with the inputs at rest, {why}", certificate_of(prover.best, wraps)
                return Result(LIMIT_CYCLE, Verdict.HOLDS, Scope.UNBOUNDED, summary, certificate=certificate)
    unknown = Result(
        LIMIT_CYCLE,
        Verdict.UNKNOWN,
        Scope.BOUNDED,
        "no limit cycle was found, and no proof that there is none",
    )
    budget.learnt(unknown)
    return _search(question, rest, 1000, budget) or unknown


def _search(question: Question, rest: tuple[Any, ...] | None, count: int, budget: Budget) -> Result | None:
    datapath = question.datapath
    idle, largest = at_rest(datapath), [entry.most for entry in datapath.inputs]
    patterns = itertools.islice(Stimuli(datapath).of(WORK * count / 200, 64), count)
    starts = ([*each[: (1, 3, 64, 17)[index % 4]]] for index, each in enumerate(patterns))
    impulses: list[list[Any]] = [[idle], [largest], [[entry.least for entry in datapath.inputs]]]
    for inputs in itertools.chain(impulses, starts):
        budget.check()
        run = Run(datapath, inputs)
        if (
            not run.first_fault
            and (found := orbit(datapath, run.final))
            and (cycle := unrest(found[1], rest))
        ):
            whole = Run(datapath, [*inputs, *[idle] * (found[0] + len(found[1]))])
            shown = table(question, whole, max(0, len(whole) - max(8, min(len(found[1]), 64))))
            loop = len(shown.steps) - len(found[1])
            notes = inputs_of(whole)
            if len(set(cycle.values)) > 1 or abs(cycle.values[0]) < 256:
                notes.append(
                    "Round toward zero in the feedback, keep more bits in it, or feed back what "
                    "is rounded off."
                )
            shown = replace(shown, marked=None, loop=loop if loop >= 0 else None)
            values, evidence = {"period": str(len(found[1]))}, coded_inputs(whole)
            return Result(
                LIMIT_CYCLE,
                Verdict.VIOLATED,
                Scope.UNBOUNDED,
                str(cycle),
                None,
                values,
                notes,
                [shown],
                evidence,
            )
    return None
