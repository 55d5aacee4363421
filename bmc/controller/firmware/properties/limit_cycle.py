"""`limit-cycle`: whatever came before, once the inputs are at rest the outputs come to rest too."""

import contextlib
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from bmc.certificates.ranges.certificate import Claim
from bmc.certificates.ranges.check import Check
from bmc.certificates.ranges.responses import Responses, rounded_in
from bmc.certificates.ranges.spans import Spans
from bmc.controller.explain.runs import coded_inputs
from bmc.controller.firmware.explain.results import inputs_of
from bmc.controller.firmware.explain.witness import table
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.proof.prover import Prover
from bmc.controller.firmware.proof.stimuli import Stimuli
from bmc.controller.firmware.properties.cycles import at_rest, orbit, resting_outputs, unrest
from bmc.controller.firmware.properties.question import LIMIT_CYCLE, Question
from bmc.controller.search.batch import Lanes
from bmc.controller.search.deep import WORK
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import Interval, meet

_MOST_STATES, _MOST_SAMPLES = 2**18, 4096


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
                and (why := _settles(prover.best, rest, part))
            ):
                return Result(LIMIT_CYCLE, Verdict.HOLDS, Scope.UNBOUNDED, f"with the inputs at rest, {why}")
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


def _settles(check: Check, rest: tuple[Any, ...], budget: Budget) -> str:
    """Why the outputs come to rest from every state in the ranges; or nothing, if that is not shown."""
    whole = check.claim.datapath
    idle = tuple(
        replace(entry, least=x, most=x) for entry, x in zip(whole.inputs, at_rest(whole), strict=True)
    )
    datapath, ranges = replace(whole, inputs=idle), dict(check.ranges)
    points = {name: (x, x) for name, x in zip(datapath.outputs, rest, strict=True)}
    for sample in range(_MOST_SAMPLES if datapath.is_integral else len(datapath.delays) + 1):
        budget.check()
        spans = Spans(datapath, ranges, {})
        if all(spans.values[name] == point for name, point in points.items()):
            return f"the output is at rest within {counted(sample, 'sample')}, and stays so"
        following = zip(datapath.state_names, spans.result.following, strict=True)
        before, ranges = ranges, {name: meet(spans.values[name], span) for name, span in following}
        if ranges == before:
            break
    if not datapath.is_integral:
        return ""
    if _all_settle(datapath, _in_the_end(check, datapath, ranges), rest, budget):
        return "every state that rounding alone could keep up was run, and each comes to rest"
    return _by_unrolling(Claim(datapath, points), check, budget)


def _in_the_end(check: Check, datapath: Datapath, ranges: dict[str, Interval]) -> dict[str, Interval]:
    """A stable linear part forgets where it started, so only what its roundings can add up to is left."""
    spans = check.spans
    values = {**spans.values, **{entry.name: (entry.least, entry.most) for entry in datapath.inputs}}
    saved, spans.values = spans.values, values
    try:
        bounds = Responses(spans, ()).delays
    finally:
        spans.values = saved
    return {
        name: meet(span, rounded_in(bounds[name], True)) if name in bounds else span
        for name, span in ranges.items()
    }


def _all_settle(
    datapath: Datapath, ranges: dict[str, Interval], rest: tuple[Any, ...], budget: Budget
) -> bool:
    """Follow the set of all states in the ranges until it shrinks no more: what is left is on cycles."""
    if math.prod(high - low + 1 for low, high in ranges.values()) > _MOST_STATES or not ranges:
        return False
    lanes = Lanes(datapath)
    if lanes.dtype is object:
        return False
    states = np.array(list(itertools.product(*(range(low, high + 1) for low, high in ranges.values()))))
    low, high = np.array(list(ranges.values())).T
    while True:
        budget.check()
        batch = lanes.step(
            list(states.T), [lanes.words([entry.least] * len(states)) for entry in datapath.inputs]
        )
        following = np.unique(np.array(batch.following).T, axis=0)
        following = following[((low <= following) & (following <= high)).all(axis=1)]
        if len(following) == len(states):
            return all(
                (batch.values[name] == x).all() for name, x in zip(datapath.outputs, rest, strict=True)
            )
        if not len(states := following):
            return False


def _by_unrolling(claim: Claim, check: Check, budget: Budget) -> str:
    """For a circular buffer, which is empty after as many samples as it has cells."""
    from bmc.certificates.ranges.formula import Formula
    from bmc.engines.solvers.smt import Outcome, solve

    datapath, samples = claim.datapath, len(claim.datapath.delays)
    formula = Formula(Spans(datapath, check.ranges, {}), exact=False)
    state = [formula.bounded(delay.name, delay.type) for delay in datapath.delays]
    assumed = [formula.holds(relation, state) for relation in check.certificate.relations]
    for _ in range(samples + 1):
        budget.check()
        sample = formula.sample(state)
        state = list(sample.following)
    moving = formula.terms.Or(
        formula.outside(sample.values[name], point) for name, point in claim.bands.items()
    )
    if solve([*formula.assertions, *assumed, moving], budget).outcome is Outcome.UNSAT:
        return f"the output is at rest within {counted(samples, 'sample')}, and stays so"
    return ""
