"""The settings that go beyond one fixed-point format: floats, a format for each signal, and converters."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language.matlab.values import (
    ScriptError,
    Struct,
    Value,
    as_int,
    exact_number,
    exact_vector,
)
from bmc.controller.language.matlab.workspace import Workspace
from bmc.controller.language.settings import FLOATS, one_of
from encoders.controller.design import Cascade, Converter, Design
from encoders.controller.formats import MAX_WORD_BITS, Format

MAX_BINARY_POINT = 200
_MOST_FEEDBACK_TAPS = 8
_MOST_DECIMATION = 4096


def with_number_formats(workspace: Workspace, design: Design) -> Design:
    if workspace.first_release:
        return design
    arithmetic = design.arithmetic
    floating = FLOATS[workspace.optional("number_type", one_of(FLOATS)) or "fixed"]
    fused, bits = workspace.optional("fused", _truth) or False, workspace.optional("coefficient_bits", _width)
    if fused and floating is None:
        raise workspace.error("fused", "fused is for floats; in fixed point, use accumulator = 'wide'")
    for name in ("coefficient_int_bits", "coefficient_frac_bits") if bits else ():
        if (
            name in workspace
            and workspace.variables[name].overridden >= workspace.variables["coefficient_bits"].overridden
        ):
            raise workspace.error(
                name, f"{name} cannot be set: coefficient_bits gives each its own binary point"
            )
    if floating is not None:
        whole = Format(floating.bits, 0)
        arithmetic = replace(arithmetic, signal=whole, coefficient=whole)
    arithmetic = replace(
        arithmetic,
        floating=floating,
        fused=fused,
        formats=tuple(_formats(workspace).items()),
        coefficient_bits=bits,
        error_feedback=workspace.optional("error_feedback", _feedback) or (),
    )
    adc_bits, adc_range = workspace.optional("adc_bits", _width), workspace.optional("adc_range", _full_scale)
    if adc_range and not adc_bits:
        raise workspace.error("adc_range", "adc_range needs adc_bits")
    factors = workspace.optional("decimation", _factors) or (1,)
    if len(factors) > 1 and not (
        isinstance(design.system, Cascade) and len(design.system.sections) == len(factors)
    ):
        raise workspace.error("decimation", "decimation: expected one factor, or one for each row of sos")
    strides = tuple(math.prod(factors[:section]) for section in range(len(factors)))
    return replace(
        design,
        arithmetic=arithmetic,
        adc=Converter(adc_bits, adc_range) if adc_bits else None,
        decimation=math.prod(factors),
        strides=strides if strides[-1] > 1 else (),
        section_scales=workspace.optional("section_scales", _scales) or (),
    )


def _formats(workspace: Workspace) -> Mapping[str, Format]:
    """`formats.section1.w = [2 14]` in a script, or the same by `--set`."""
    found: dict[str, Format] = {}
    variable = workspace.variables.get("formats")
    if variable and (isinstance(variable.value, Struct) or "formats" not in workspace.usage.read):
        found |= workspace.get("formats", lambda value: dict(_fields("", value)))
    for name in workspace.variables:
        if name.startswith("formats."):
            found[name.removeprefix("formats.")] = workspace.get(name, _format)
    return found


def _fields(name: str, value: Value) -> Iterator[tuple[str, Format]]:
    if isinstance(value, Struct):
        for key, field in value.fields.items():
            yield from _fields(f"{name}.{key}" if name else key, field)
    elif not name:
        raise ScriptError("expected a field for each signal, such as formats.x1 = [2 14]")
    else:
        try:
            yield name, _format(value)
        except ScriptError as error:
            raise ScriptError(f"{name}: {error}") from None


def _format(value: Value) -> Format:
    counts = exact_vector(value)
    if len(counts) != 2 or any(count.denominator != 1 for count in counts):
        raise ScriptError("expected [int_bits frac_bits], two whole numbers")
    layout = Format(int(counts[0]), int(counts[1]))
    if not 1 <= layout.bits <= MAX_WORD_BITS:
        raise ScriptError(f"int_bits + frac_bits must be from 1 to {MAX_WORD_BITS}")
    if abs(layout.frac_bits) > MAX_BINARY_POINT:
        raise ScriptError(f"frac_bits must be from {-MAX_BINARY_POINT} to {MAX_BINARY_POINT}")
    return layout


def _truth(value: Value) -> bool:
    if (number := exact_number(value)) not in (0, 1):
        raise ScriptError("expected true or false")
    return bool(number)


def _width(value: Value) -> int:
    if not 2 <= (bits := as_int(value)) <= MAX_WORD_BITS:
        raise ScriptError(f"expected 2 to {MAX_WORD_BITS} bits")
    return bits


def _factors(value: Value) -> tuple[int, ...]:
    factors = exact_vector(value)
    if (
        not factors
        or any(f.denominator != 1 or f < 1 for f in factors)
        or math.prod(factors) > _MOST_DECIMATION
    ):
        raise ScriptError(f"expected whole numbers from 1 up, whose product is at most {_MOST_DECIMATION}")
    return tuple(map(int, factors))


def _scales(value: Value) -> tuple[Fraction, ...]:
    if not all(scale > 0 for scale in exact_vector(value)):
        raise ScriptError("expected positive numbers")
    return tuple(exact_vector(value))


def _feedback(value: Value) -> tuple[int, ...]:
    weights = exact_vector(value)
    if len(weights) > _MOST_FEEDBACK_TAPS or any(w.denominator != 1 or abs(w) > 255 for w in weights):
        raise ScriptError(f"expected true, or up to {_MOST_FEEDBACK_TAPS} small whole numbers such as [2 -1]")
    return tuple(map(int, weights)) if any(weights) else ()


def _full_scale(value: Value) -> tuple[Fraction, Fraction]:
    ends = exact_vector(value)
    if len(ends) != 2 or ends[1] <= 0 or ends[0] not in (0, -ends[1]):
        raise ScriptError("expected [-high high] or [0 high]")
    return ends[0], ends[1]
