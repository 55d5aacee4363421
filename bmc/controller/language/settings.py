"""The variables that describe the arithmetic and the limits."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import TypeVar

from bmc.controller.language import frequency
from bmc.controller.language.matlab.syntax import INPUT_VALUES
from bmc.controller.language.matlab.values import (
    ScriptError,
    Value,
    as_int,
    as_matrix,
    as_text,
    exact_number,
    exact_rows,
)
from bmc.controller.language.matlab.workspace import Workspace
from bmc.errors import InputError, suggest
from encoders.controller.design import Design
from encoders.controller.formats import (
    FLOAT32,
    FLOAT64,
    MAX_ACCUMULATOR_BITS,
    MAX_WORD_BITS,
    Accumulator,
    Arithmetic,
    Format,
    Overflow,
    Rounding,
)

Choice = TypeVar("Choice", bound=str)
Ranges = tuple[tuple[Fraction, Fraction], ...]

ARITHMETIC = (
    *("int_bits", "frac_bits", "rounding", "overflow", "accumulator", "accumulator_overflow"),
    *("coefficient_int_bits", "coefficient_frac_bits", "accumulator_int_bits", "accumulator_frac_bits"),
)
NUMBER_FORMATS = (
    *("number_type", "fused", "formats", "coefficient_bits", "error_feedback"),
    *("adc_bits", "adc_range", "decimation", "section_scales"),
)
LIMITS = ("output_limit", "rate_limit", "input_limit", "dead_zone", "anti_windup", "anti_windup_gain")
FLOATS = {"fixed": None, "float32": FLOAT32, "float64": FLOAT64}
WORDS = (
    "number_type",
    "rounding",
    "overflow",
    "accumulator",
    "accumulator_overflow",
    "realization",
    "preset",
    "anti_windup",
)
"""Settings whose value is a word, which `--set` takes without quotes."""
SETTINGS = (
    *ARITHMETIC,
    *NUMBER_FORMATS,
    *(*LIMITS, "response_limit"),
    *("realization", "delta", "preset", "post_shift", "input_range", "x0", "K", "feedback_sign"),
    *("error_limit", "overshoot_limit", "ts", "tsr", "p", "plant_uncertainty", "plant_min", "plant_max"),
    *(*frequency.LIMITS, "band"),
)
STAND_IN_BITS = 32


def one_of(choices: Iterable[Choice]) -> Callable[[Value], Choice]:
    def convert(value: Value) -> Choice:
        word, known = as_text(value), {choice.lower(): choice for choice in choices}
        if word.strip().lower() not in known:
            listed = ", ".join(known.values())
            raise ScriptError(f"expected one of {listed}, not {word[:40]!r}{suggest(word, known.values())}")
        return known[word.strip().lower()]

    return convert


def not_negative(value: Value) -> Fraction:
    if (number := exact_number(value)) < 0:
        raise ScriptError("it must not be negative")
    return number


def positive(value: Value) -> Fraction:
    if (number := exact_number(value)) <= 0:
        raise ScriptError("it must be positive")
    return number


def _bits(workspace: Workspace, name: str) -> int | None:
    count = workspace.optional(name, as_int)
    if count is not None and name.endswith("int_bits") and count < 1:
        raise workspace.error(name, f"{name} includes the sign bit, so it must be at least 1 (Q15 is <1,15>)")
    if count is not None and count < 0:
        raise workspace.error(name, f"{name} must not be negative")
    return count


def _format(workspace: Workspace, prefix: str, default: Format) -> Format:
    int_bits, frac_bits = _bits(workspace, f"{prefix}int_bits"), _bits(workspace, f"{prefix}frac_bits")
    layout = Format(int_bits or default.int_bits, default.frac_bits if frac_bits is None else frac_bits)
    _check_width(workspace, prefix, layout.bits, MAX_WORD_BITS)
    return layout


def _check_width(workspace: Workspace, prefix: str, bits: int, most: int) -> None:
    if bits > most:
        name = f"{prefix}frac_bits" if f"{prefix}frac_bits" in workspace else f"{prefix}int_bits"
        raise workspace.error(name, f"{prefix}int_bits + {prefix}frac_bits must be at most {most}")


def missing_format(workspace: Workspace) -> str | None:
    return next((name for name in ("int_bits", "frac_bits") if name not in workspace), None)


def format_fault(workspace: Workspace, design: Design) -> InputError | None:
    """Why the file's format cannot be used. A range may end at 2^(I-1), just above the largest word."""
    arithmetic, signal = design.arithmetic, design.arithmetic.signal
    if arithmetic.floating:
        return None
    if "preset" not in workspace and (name := missing_format(workspace)):
        how = f"set it in the file or with --set {name}=N, or let `bmc tune` find a format"
        return InputError(f"{name} is required: {how}", workspace.source.name)
    ranges = [
        ends for i, ends in enumerate(design.input_ranges, 1) if f"u{i}" not in dict(arithmetic.formats)
    ]
    reach = max((abs(end) for ends in ranges for end in ends), default=0)
    if reach <= 2 ** (signal.int_bits - 1) or workspace.first_release:
        return None
    needed = (math.ceil(reach) - 1).bit_length() + 1
    return workspace.error(
        "input_range" if "input_range" in workspace else INPUT_VALUES,
        f"the input range goes beyond the format {signal}, which ends at {2 ** (signal.int_bits - 1)}:"
        f" scale the inputs, or use int_bits = {needed}",
    )


def arithmetic_of(workspace: Workspace) -> Arithmetic:
    stand_in = Format(STAND_IN_BITS, STAND_IN_BITS)
    signal = stand_in if missing_format(workspace) else _format(workspace, "", stand_in)
    arithmetic = Arithmetic(
        signal,
        _format(workspace, "coefficient_", signal),
        workspace.optional("rounding", one_of(Rounding)) or Rounding.NEAREST,
        workspace.optional("overflow", one_of(Overflow)) or Overflow.WRAP,
        workspace.optional("accumulator", one_of(Accumulator)) or Accumulator.GUARDED,
        _bits(workspace, "accumulator_int_bits"),
        _bits(workspace, "accumulator_frac_bits"),
        workspace.optional("accumulator_overflow", one_of(Overflow)),
    )
    width = (arithmetic.accumulator_int_bits or 1) + arithmetic.sum_frac_bits
    _check_width(workspace, "accumulator_", width, MAX_ACCUMULATOR_BITS)
    return arithmetic


def input_ranges(workspace: Workspace, inputs: int) -> Ranges | None:
    def stated(value: Value) -> Ranges:
        matrix = as_matrix(value)
        rows = exact_rows(matrix.transposed() if matrix.shape == (2, 1) else matrix)
        if len(rows) not in (1, inputs) or len(rows[0]) != 2:
            raise ScriptError(
                f"expected [low high], or such a row for each of {inputs}, but it is {matrix.size}"
            )
        if any(low > high for low, high in rows):
            raise ScriptError("the lower end must come first")
        return tuple((low, high) for low, high in rows) * (inputs // len(rows))

    def spanned(value: Value) -> Ranges:
        """DSVerifier's `[v]` is -|v|..|v|, and `[a,b]` is min..max."""
        rows = exact_rows(value)
        if not rows or not rows[0]:
            raise ScriptError("it is empty")
        rows = rows if len(rows) == inputs else (tuple(x for row in rows for x in row),) * inputs
        return tuple((min(row), max(row)) if len(row) > 1 else (-abs(row[0]), abs(row[0])) for row in rows)

    return workspace.optional("input_range", stated) or workspace.optional(INPUT_VALUES, spanned)
