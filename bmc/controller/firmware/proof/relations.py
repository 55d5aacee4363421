"""Guess linear relations between delays: conserved sums from simulation, and sums that a counter limits."""

import random
from collections.abc import Mapping
from fractions import Fraction
from math import lcm
from typing import Any

import numpy as np

from bmc.certificates.ranges.certificate import Relation
from bmc.certificates.ranges.spans import Spans
from bmc.controller.search.batch import Lanes
from bmc.controller.search.deep import level
from bmc.controller.semantics.record import simulator_of
from bmc.controller.semantics.run import Run
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import Interval, Intervals, is_bounded
from encoders.controller.formats import Exact, Format

_WORK, _MOST_SLOPES = 1.5e6, 12


def observed(datapath: Datapath) -> dict[str, list[float]]:
    """The delays' values under noise, and under held inputs, up to any fault."""
    generator, names = random.Random(0), datapath.state_names
    length = min(1500, max(3 * len(names) + 20, int(_WORK / 6 / simulator_of(datapath).cost)))
    length = min(length, 100 + len(names)) if datapath.has_plant else length
    held = [
        [level(entry, sign * flip**i) for i, entry in enumerate(datapath.inputs)]
        for sign in (1, -1)
        for flip in (1, -1)
    ]
    noise = [
        [[level(entry, size * generator.uniform(-1, 1)) for entry in datapath.inputs] for _ in range(length)]
        for size in (1, 1 / 64)
    ]
    seen: dict[str, list[float]] = {name: [] for name in names}
    stimuli = [*noise, *([words] * length for words in held)]
    if datapath.has_plant:
        return _roughly(datapath, stimuli)
    for inputs in stimuli:
        run = Run(datapath, inputs)
        for name, column in (
            (run.until(run.first_fault[0]) if run.first_fault else run).columns(names).items()
        ):
            seen[name] += column.floats(Fraction(1))
    return seen


def _roughly(datapath: Datapath, stimuli: list[list[list[Any]]]) -> dict[str, list[float]]:
    """With exact signals in floating point, which is far cheaper."""
    lanes, rows = Lanes(datapath), []
    state, is_running = lanes.start(len(stimuli)), np.ones(len(stimuli), bool)
    with np.errstate(all="ignore"):
        for sample in zip(*stimuli, strict=True):
            rows.append(np.array(state, dtype=float).reshape(len(state), len(stimuli))[:, is_running])
            inputs = zip(zip(*sample, strict=True), datapath.inputs, strict=True)
            batch = lanes.step(state, [lanes.words(values, entry.type) for values, entry in inputs])
            state, is_running = batch.following, is_running & ~batch.overflowed
    table = np.nan_to_num(np.concatenate(rows, axis=1), posinf=0, neginf=0)
    return dict(zip(datapath.state_names, table.tolist(), strict=True))


def conserved(datapath: Datapath, seen: Mapping[str, list[float]], loose: list[str]) -> dict[str, Relation]:
    """For some of the loose delays, an equation that gives it in terms of the rest."""
    found: dict[str, Relation] = {}
    start = dict(zip(datapath.state_names, datapath.initial_state, strict=True))
    for name in loose:
        others = [each for each in seen if each != name and each not in found and len(set(seen[each])) > 1]
        if not others or len(set(seen[name])) < 3:
            continue
        data = np.array([seen[each] for each in (name, *others)]).T
        data = data - data[0]
        if not np.isfinite(scale := np.abs(data).max(axis=0)).all():
            continue
        fit = np.linalg.lstsq(data[:, 1:] / scale[1:], data[:, 0], rcond=None)[0] / scale[1:]
        gains = [Fraction(gain).limit_denominator(1024) for gain in fit]
        if np.abs(data[:, 1:] @ np.array(gains, dtype=float) - data[:, 0]).max() <= 1e-12 * scale[0]:
            whole = lcm(*(gain.denominator for gain in gains))
            weights = {name: Fraction(whole)} | {
                each: -whole * g for each, g in zip(others, gains, strict=True) if g
            }
            value = sum(weight * start[each] for each, weight in weights.items())
            found[name] = Relation(weights, (value, value))
    return found


def solved(name: str, equation: Relation, ranges: Mapping[str, Interval]) -> Interval:
    """The range that an equation gives one of its delays."""
    own, others = equation.weights[name], [each for each in equation.weights if each != name]
    gains = [1 / own, *(-equation.weights[each] / own for each in others)]
    return Intervals().sum(gains, [equation.span, *(ranges[each] for each in others)])


def slopes(spans: Spans, seen: Mapping[str, list[float]], loose: list[str]) -> list[dict[str, Fraction]]:
    """A sum that is cleared every so many samples is at most the count of them times its largest step."""
    datapath = spans.datapath
    counters = {}
    for name, values in seen.items():
        steps = np.diff(values)
        steps = steps[steps != 0]
        for way in (1, -1):
            if isinstance(datapath.types[name], Format) and len(steps) and (steps == way).mean() > 0.4:
                counters[name] = way
    found = []
    for name in (name for name in loose if name not in counters):
        for node in datapath.sums:
            rest = [term for term in node.terms if term.operand != name]
            if [term.coefficient.value for term in node.terms if term.operand == name] == [1] and rest:
                step = Intervals().sum(
                    [t.coefficient.value for t in rest], [spans.values[t.operand] for t in rest]
                )
                margin = 1 if isinstance(node.type, Format | Exact) else Fraction(17, 16)
                for slope in step if is_bounded(step) else ():
                    found += [
                        {name: Fraction(1), each: -way * slope * margin}
                        for each, way in counters.items()
                        if slope
                    ]
    return found[:_MOST_SLOPES]
