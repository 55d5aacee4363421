"""The other ways to compute a design's transfer function."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from encoders.controller import convert
from encoders.controller.design import Cascade, Design, Realization, StateSpace, Unrealizable
from encoders.controller.realize import is_pid, sections

_FORMS = ("DFI", "DFII", "TDFII", "DDFII", "TDDFII")
_HIGHEST_DIRECT_ORDER = 8
_MOST_CONVERTED_STATES = 12


def name_of(design: Design) -> str:
    if is_pid(design):
        return "parallel form"
    count, form = len(sections(design)), design.realization or Realization.DFI
    return "C" * (count > 1 and not form.is_cascade) + form if count else "state space"


def factored(design: Design) -> Design:
    """The same design, with its sections found once and not again at each word length."""
    filters = sections(replace(design, section_scales=()))
    return replace(design, system=Cascade(filters)) if len(filters) > 1 else design


def alternatives(design: Design) -> Iterator[Design]:
    system, own = design.system, name_of(design)
    if design.gain is not None or design.arithmetic.routine:
        return
    if isinstance(system, StateSpace) and (
        (system.inputs, system.outputs) != (1, 1) or any(system.x0) or system.states > _MOST_CONVERTED_STATES
    ):
        return
    function = convert.transfer_function(system)
    if not any(function.den[1:]):
        return
    try:
        cascade = system if isinstance(system, Cascade) else convert.factor(function)
    except Unrealizable:
        cascade = Cascade((function,))
    choices = [("C", cascade)] if len(cascade.sections) > 1 else []
    is_whole = not (isinstance(system, Cascade) or design.section_scales)
    if is_whole and (len(function.den) <= _HIGHEST_DIRECT_ORDER + 1 or not choices):
        choices.insert(0, ("", Cascade((function,))))
    for prefix, parts in choices or [("", cascade)]:
        for form in (Realization(prefix + name) for name in _FORMS):
            delta = design.delta if "DD" in own else _delta_for(parts)
            if form != own and not (form.is_delta and delta == 1 and not design.arithmetic.floating):
                yield replace(design, system=parts, realization=form, delta=delta)


def _delta_for(cascade: Cascade) -> Fraction:
    """A power of two near the poles' distance from 1, which brings the delta coefficients near 1 in size."""
    dens = [convert.in_delta(section, Fraction(1))[1] for section in cascade.sections]
    sizes = [
        math.log2(abs(a.numerator)) / i - math.log2(a.denominator) / i
        for den in dens
        for i, a in enumerate(den)
        if i and a
    ]
    return Fraction(2) ** min(0, round(max(sizes, default=0)))
