"""That the outputs come to rest from every state within a certificate's ranges. `certify` repeats this."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from bmc.certificates.ranges.certificate import Claim
from bmc.certificates.ranges.check import Check
from bmc.certificates.ranges.responses import Responses, rounded_in
from bmc.certificates.ranges.spans import Spans
from bmc.controller.firmware.properties.cycles import at_rest
from bmc.controller.search.batch import Lanes
from bmc.engines.budget import Budget
from bmc.phrases import counted
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import Interval, meet

_MOST_STATES, _MOST_SAMPLES = 2**18, 4096


def settles(check: Check, rest: tuple[Any, ...], budget: Budget) -> str:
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
