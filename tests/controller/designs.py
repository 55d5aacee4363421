"""Seeded random designs in every mode, and brute force over all their runs."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

from bmc.controller.certify import certify
from bmc.controller.check import decide
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties.problem import Problem
from bmc.controller.replay import replay
from bmc.engines.budget import Budget
from encoders.controller.design import (
    Cascade,
    Converter,
    Design,
    Realization,
    StateSpace,
    TransferFunction,
    Unrealizable,
)
from encoders.controller.formats import Accumulator, Arithmetic, Format, Overflow, Rounding
from encoders.controller.realize import realize
from encoders.controller.simulate import IdealSystem, run, step
from tests.controller.graphs import MINIFLOAT, ideal_sample, real_sample, values_of


def number(rng, size=1.0):
    if rng.random() < 0.2:
        return Fraction(rng.choice([0, 0, 1, -1, 0.5, -0.25]))
    return Fraction(round(rng.uniform(-size, size) * 100), 100)


def matrix(rng, rows, columns, size=1.0):
    return tuple(tuple(number(rng, size) for _ in range(columns)) for _ in range(rows))


def random_state_space(rng, states, inputs, outputs, direct=True):
    x0 = matrix(rng, 1, states, 0.8)[0] if rng.random() < 0.3 else ()
    d = matrix(rng, outputs, inputs) if direct else ((Fraction(0),) * inputs,) * outputs
    a = matrix(rng, states, states, 1.1 / states)
    return StateSpace(a, matrix(rng, states, inputs), matrix(rng, outputs, states), d, x0)


def random_function(rng, order):
    den = (Fraction(1), number(rng, 1.2), number(rng, 0.7))[: order + 1]
    return TransferFunction(matrix(rng, 1, rng.randint(1, order + 1))[0], den)


def random_arithmetic(rng, frac_bits):
    signal = Format(rng.randint(1, 3), frac_bits)
    coefficient = signal if rng.random() < 0.6 else Format(rng.randint(1, 3), rng.randint(1, frac_bits + 3))
    modes = [rng.choice(list(mode)) for mode in (Rounding, Overflow, Accumulator)]
    if rng.random() < 0.75:
        return Arithmetic(signal, coefficient, *modes)
    return Arithmetic(
        signal,
        coefficient,
        *modes,
        accumulator_int_bits=rng.choice([None, 1, 2, 4]),
        accumulator_frac_bits=rng.choice([None, frac_bits - 1, frac_bits + 1, 2 * frac_bits + 5]),
        accumulator_overflow=rng.choice([None, *Overflow]),
    )


def random_design(seed, frac_bits=2, loops=True):
    rng = random.Random(seed)
    arithmetic = random_arithmetic(rng, frac_bits)
    shape = rng.choice(["ss", "ss", "mimo", "filter", "filter", "cascade", *["gain", "plant"] * loops])
    spans = [(-1, 1), (-1, 1), (-0.5, 0.5), (0, 0.75), (0.25, 0.75), (-1, -0.25)]
    ranges = (tuple(map(Fraction, rng.choice(spans))),)
    if shape == "mimo":
        ranges = tuple(tuple(map(Fraction, rng.choice([(-0.25, 0.25), (0.25, 0.75)]))) for _ in range(2))
        return Design(random_state_space(rng, rng.randint(1, 2), 2, 2), arithmetic, ranges)
    if shape in ("ss", "gain"):
        system = random_state_space(rng, rng.randint(1, 2), 1, 1)
        return Design(
            system, arithmetic, ranges, gain=matrix(rng, 1, system.states) if shape == "gain" else None
        )
    form = rng.choice([*list(Realization)[:6], *list(Realization)[:3]])
    system = random_function(rng, rng.randint(1, 2))
    if shape == "cascade":
        system = Cascade((random_function(rng, 1), random_function(rng, 1)))
    plant = random_state_space(rng, 1, 1, 1, direct=False) if shape == "plant" else None
    return Design(system, arithmetic, ranges, form, Fraction(rng.choice([1, 0.5, 0.75])), plant=plant)


def with_formats(seed, frac_bits=2, loops=True):
    """A random design in which most signals have a format of their own."""
    rng, design = random.Random(seed), random_design(seed, frac_bits, loops)
    names = [node.name.removesuffix("'") for node in realize(design).fixed_nodes if rng.random() < 0.7]
    formats = tuple((name, Format(rng.randint(0, 4), frac_bits + rng.randint(-1, 2))) for name in names)
    bits = rng.choice([None, frac_bits + 2])
    return replace(design, arithmetic=replace(design.arithmetic, formats=formats, coefficient_bits=bits))


def mixed(seed, frac_bits=2, floating=None):
    """A random design that mixes formats, floats, an ADC and error feedback; or None if they do not go."""
    rng = random.Random(-seed)
    design = (with_formats if rng.random() < 0.5 else random_design)(seed, frac_bits)
    arithmetic = design.arithmetic
    if floating:
        arithmetic = replace(arithmetic, floating=floating, fused=rng.random() < 0.5, coefficient_bits=None)
    elif design.realization and rng.random() < 0.6:
        plain = {"accumulator_int_bits": None, "accumulator_frac_bits": None, "accumulator": Accumulator.WIDE}
        arithmetic = replace(arithmetic, error_feedback=rng.choice([(1,), (-1,), (2, -1), (0, 1)]), **plain)
    top = Fraction(rng.choice([1, 1.5, 2]) if design.gain or design.plant else 1)
    adc = Converter(frac_bits + rng.randint(0, 2), (rng.choice([-top, -top, 0]), top))
    design = replace(design, arithmetic=arithmetic, adc=adc if rng.random() < 0.4 else None)
    try:
        realize(design)
    except Unrealizable:
        return None
    return design


def every_stimulus(datapath, samples):
    words = itertools.product(*(range(entry.least, entry.most + 1) for entry in datapath.inputs))
    return itertools.product(list(words), repeat=samples)


def errors(datapath, stimulus, ideal=None):
    """In steps, for every sample and output."""
    pairs = zip(run(datapath, stimulus), (ideal or IdealSystem(datapath)).run(stimulus), strict=True)
    return [
        abs(rational(sample.values[name]) * datapath.types[name].step / datapath.unit - rational(y))
        for sample, outputs in pairs
        for name, y in zip(datapath.outputs, outputs, strict=True)
    ]


def rational(value):
    return Fraction(value.numerator, value.denominator)


def real_inputs(datapath):
    """Every choice for one sample."""
    values = (
        [x * e.type.step for x in (values_of(e.type) if e.type == MINIFLOAT else range(e.least, e.most + 1))]
        for e in datapath.inputs
    )
    ends = [(e.least * e.type.step, e.most * e.type.step) for e in datapath.inputs]
    inside = ([x for x in each if low <= x <= high] for each, (low, high) in zip(values, ends, strict=True))
    return list(itertools.product(*inside))


def worst_of(datapath, choices):
    """The largest error, and whether there is a fault, when sample k has any of `choices[k]`.

    This simulator shares no code with `step`.
    """
    sources, worst, has_fault = [delay.source for delay in datapath.delays], Fraction(0), False
    states = {tuple(tuple(getattr(d.initial, part) for d in datapath.delays) for part in ("value", "ideal"))}
    for inputs in choices:
        pairs, states = itertools.product(states, inputs), set()
        for (ours, ideal), values in pairs:
            (real, faults), exact = real_sample(datapath, ours, values), ideal_sample(datapath, ideal, values)
            worst = max(worst, *(abs(real[name] - exact[name]) for name in datapath.outputs))
            has_fault = has_fault or bool(faults)
            states.add((tuple(map(real.get, sources)), tuple(map(exact.get, sources))))
    return worst, has_fault


def largest_error(datapath, samples):
    return worst_of(datapath, [real_inputs(datapath)] * samples)[0]


def can_overflow(datapath, samples):
    states, choices = {tuple(delay.initial.value for delay in datapath.delays)}, real_inputs(datapath)
    for _ in range(samples):
        found = [real_sample(datapath, *pair) for pair in itertools.product(states, choices)]
        if any(faults for _, faults in found):
            return True
        states = {tuple(real[delay.source] for delay in datapath.delays) for real, _ in found}
    return False


def reachable(datapath):
    """Every sample of every run, once."""
    seen, waiting = {datapath.initial_state}, [datapath.initial_state]
    choices = [words for (words,) in every_stimulus(datapath, 1)]
    while waiting:
        state = waiting.pop()
        for words in choices:
            yield (sample := step(datapath, state, words))
            if sample.following not in seen:
                seen.add(sample.following)
                waiting.append(sample.following)


def periods(datapath):
    """Of all the cycles with zero input, other than rest."""
    signal, silence = datapath.arithmetic.signal, [0] * len(datapath.inputs)
    states = list(itertools.product(range(signal.least, signal.most + 1), repeat=len(datapath.delays)))
    following = {state: step(datapath, state, silence).following for state in states}
    periodic = set(states)
    while (image := {following[state] for state in periodic}) != periodic:
        periodic = image
    found = set()
    for start in filter(any, periodic):
        state, length = following[start], 1
        while state != start:
            state, length = following[state], length + 1
        found.add(length)
    return found


def checked(name, design, bound, limit=None, **options):
    """The result, after its evidence has been replayed and its certificate checked."""
    model, options = Controller("model", design, limit), ControllerOptions(bound=bound, **options)
    result = decide(name, Problem(model, options), Budget(120))
    if result.has_evidence():
        assert replay(model, options, result, False).reproduced
    if result.certificate:
        assert certify(model, options, result, Budget(120)).reproduced
    return result
