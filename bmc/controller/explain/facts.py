"""The lines above the results: what was read, and exactly what is checked."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Iterator

from bmc.controller.explain.numbers import brief, exact, shown_range
from bmc.controller.explain.runs import references
from bmc.controller.model import Controller
from bmc.phrases import counted, listed
from encoders.controller.datapath import Constant, Datapath
from encoders.controller.design import AntiWindup, Cascade, Design, Limits, Realization
from encoders.controller.formats import Arithmetic, Float, Format
from encoders.controller.realize import is_pid, sections
from encoders.controller.rewrite import cancelling_wraps

_MOST_COEFFICIENTS = 120
_WIDTH = 104
_KEPT_BITS = 7
"""Significant bits that keep a coefficient within 1%."""


def facts(model: Controller, datapath: Datapath) -> list[str]:
    return [
        *model.facts,
        structure(model.design, datapath),
        *_limits(model.design.limits),
        *_arithmetic(datapath.arithmetic),
        *_converter(model.design, datapath),
        *_cancelling(datapath),
        _inputs(model.design, datapath),
        *_initial_state(datapath),
        *_coefficients(datapath),
    ]


def structure(design: Design, datapath: Datapath) -> str:
    channels = f"{counted(len(datapath.inputs), 'input')}, {counted(len(datapath.outputs), 'output')}"
    plant = counted(sum(delay.exact for delay in datapath.delays), "state")
    if design.gain is not None:
        return f"an exact plant of {plant} under u = r - K x; {channels}"
    if design.pid is not None and is_pid(design):
        parts = design.pid.proportional, design.pid.integral, design.pid.derivative
        text = f"{''.join(letter for letter, gain in zip('PID', parts, strict=True) if gain)} controller"
    elif filters := sections(design):
        realization = design.realization or Realization.DFI
        text = f"{realization} filter"
        if len(filters) > 1:
            text = f"cascade of {len(filters)} {realization.removeprefix('C')} sections"
            if not isinstance(design.system, Cascade):
                text += " (factored to 14 digits, which are the ideal here)"
        if realization.is_delta:
            text += f" with delta = {brief(design.delta)}"
    else:
        text = f"state space of {counted(sum(not delay.exact for delay in datapath.delays), 'state')}"
    loop = f", in a unity feedback loop with an exact plant of {plant}" if design.plant is not None else ""
    if design.reads_separately:
        loop = f", which takes the reference and then the reading of an exact plant of {plant}"
    return f"{text}{loop}; {channels}"


def _limits(limits: Limits) -> Iterator[str]:
    kinds = {
        "output limited to {}": limits.output,
        "its change in a sample to {}"
        if limits.output
        else "output's change in a sample limited to {}": limits.rate,
        "input limited to {}": limits.input,
        "dead zone {}": limits.dead_zone,
    }
    parts = [
        text.format(", ".join(map(shown_range, dict.fromkeys(ranges))))
        for text, ranges in kinds.items()
        if ranges
    ]
    if limits.anti_windup is not AntiWindup.NONE:
        parts.append(f"anti-windup: {limits.anti_windup}")
    if parts:
        yield "; ".join(parts)


def _format(layout: Format) -> str:
    low, high = (exact(end * layout.step) for end in (layout.least, layout.most))
    return f"{layout}, {layout.bits} bits: {low} to {high}, LSB {brief(layout.step)}"


def _arithmetic(arithmetic: Arithmetic) -> Iterator[str]:
    if arithmetic.floating:
        sums = "each multiply-add rounds once" if arithmetic.fused else "each product and each sum rounds"
        yield f"{arithmetic.floating} with subnormals: {sums}, to nearest even, left to right"
    elif arithmetic.coefficient_bits:
        yield f"signals {_format(arithmetic.signal)}"
        yield f"coefficients of {arithmetic.coefficient_bits} bits, each with its own binary point"
    elif arithmetic.coefficient == arithmetic.signal:
        yield f"format {_format(arithmetic.signal)}"
    else:
        yield f"signals {_format(arithmetic.signal)}"
        yield f"coefficients {_format(arithmetic.coefficient)}"
    if arithmetic.formats:
        yield from _wrapped(
            "own formats: ", [f"{name} {layout}" for name, layout in arithmetic.formats], ", "
        )
    elif arithmetic.floating:
        return
    if arithmetic.error_feedback:
        yield f"error feedback with weights [{' '.join(map(str, arithmetic.error_feedback))}]"
    accumulator = f"accumulator {arithmetic.accumulator}"
    if arithmetic.register is not None:
        accumulator += f" ({arithmetic.register}, {arithmetic.register_overflow})"
    elif arithmetic.accumulator_frac_bits is not None:
        accumulator += f" ({arithmetic.accumulator_frac_bits} fractional bits)"
    yield f"rounding {arithmetic.rounding}, overflow {arithmetic.overflow}, {accumulator}"


def _converter(design: Design, datapath: Datapath) -> Iterator[str]:
    if design.adc is not None:
        readings = [node.name for node in datapath.nodes if datapath.is_reading(node)]
        layouts = {str(datapath.types[name]): None for name in readings or [e.name for e in datapath.inputs]}
        scale = design.adc.full_scale
        span = f" over [{brief(scale[0])}, {brief(scale[1])}]" if scale else ""
        yield f"{design.adc.bits}-bit ADC{span}, whose word is {listed(list(layouts))}"
    if design.decimation > 1:
        yield f"one output in {design.decimation} is kept; every phase is checked, at the input's rate"
    for section, stride in enumerate(design.strides, 1):
        if stride > design.strides[max(0, section - 2)]:
            yield f"from section{section} on, a section runs once in {stride} samples"


def _cancelling(datapath: Datapath) -> Iterator[str]:
    if names := [name for name in cancelling_wraps(datapath) if name in datapath.sources]:
        yield f"wraps at {listed(names)} cancel before they reach an output"


def _wrapped(lead: str, entries: Iterable[str], gap: str) -> Iterator[str]:
    """Lines that break only between entries."""
    line = lead.replace(" ", "\0") + gap.join(entry.replace(" ", "\0") for entry in entries)
    parts = textwrap.wrap(line, _WIDTH + 2, subsequent_indent="  ", break_on_hyphens=False)
    return (part.replace("\0", " ") for part in parts)


def _inputs(design: Design, datapath: Datapath) -> str:
    texts = []
    for entry, (low, high) in zip(datapath.inputs, design.input_ranges, strict=True):
        name, step = references(datapath).get(entry.name, entry.name), entry.type.step
        text = f"{name} in [{brief(entry.least * step, 8)}, {brief(entry.most * step, 8)}]"
        is_cut = entry.least * step - low > step or high - entry.most * step > step
        texts.append(text + f" (all of [{brief(low)}, {brief(high)}] that the format holds)" * is_cut)
    return ", ".join(texts)


def _initial_state(datapath: Datapath) -> Iterator[str]:
    if starts := [f"{d.name} = {brief(d.initial.value)}" for d in datapath.delays if d.initial.ideal]:
        yield f"starts from x0: {listed(starts)}"


def _coefficients(datapath: Datapath) -> Iterator[str]:
    coefficients, arithmetic = list(datapath.coefficients()), datapath.arithmetic
    if len(coefficients) > _MOST_COEFFICIENTS:
        worst = max(coefficients, key=lambda c: abs(c.value - c.ideal))
        yield (
            f"{len(coefficients)} quantized coefficients; the most changed is {_entry(worst, arithmetic)},"
            f" from {brief(worst.ideal, 12)}"
        )
    elif coefficients:
        yield (
            f"coefficients in {arithmetic.floating}:"
            if arithmetic.floating
            else "quantized coefficients, with their words:"
        )
        ordered = sorted(coefficients, key=lambda c: _group(c) if "(" in c.name else "")
        for _, group in itertools.groupby(ordered, _group):
            numerator_first = sorted(group, key=lambda c: c.name.startswith("-"))
            yield from _wrapped("  ", (_entry(c, arithmetic) for c in numerator_first), "  ")
    if lost := vanished(datapath):
        smallest = min(lost, key=lambda constant: abs(constant.ideal))
        yield (
            f"{counted(len(lost), 'coefficient')} rounded to zero; the smallest, {smallest.name} ="
            f" {brief(smallest.ideal, 3)}, needs {frac_bits_to_keep(smallest)} fractional bits"
            " to stay within 1%"
        )


def vanished(datapath: Datapath) -> list[Constant]:
    return [coefficient for coefficient in datapath.coefficients() if not coefficient.value]


def frac_bits_to_keep(constant: Constant) -> int:
    size = abs(constant.ideal)
    return _KEPT_BITS - 1 + math.ceil(math.log2(size.denominator) - math.log2(size.numerator))


def _group(coefficient: Constant) -> str:
    """The name of the matrix or the section that a coefficient belongs to."""
    return (
        coefficient.name.partition("(")[0]
        if "(" in coefficient.name
        else coefficient.name.lstrip("-").rpartition(".")[0]
    )


def _entry(coefficient: Constant, arithmetic: Arithmetic) -> str:
    layout = arithmetic.coefficient_type(coefficient.ideal)
    if isinstance(layout, Float):
        return f"{coefficient.name} = {brief(coefficient.value, layout.decimal_digits)}"
    word = int(coefficient.value / layout.step)
    shown = (
        f"{word} in {layout}" if arithmetic.coefficient_bits else word if layout.holds(word, word) else "wire"
    )
    return f"{coefficient.name} = {brief(coefficient.value, 7)} ({shown})"
