"""What is to blame, and what to change. A change that is said to work has been analysed, not guessed."""

import contextlib
import gc
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.controller.analysis.bounds import Bounds
from bmc.controller.analysis.envelope import Envelope
from bmc.controller.explain.facts import vanished
from bmc.controller.explain.numbers import down, up
from bmc.controller.properties.problem import Problem
from bmc.controller.search.batch import as_float
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError
from bmc.phrases import counted, listed
from bmc.result import Result
from encoders.controller.design import Design, Realization
from encoders.controller.formats import FLOAT64, MAX_WORD_BITS, Accumulator, Arithmetic, Format
from encoders.controller.linear import is_stable
from encoders.controller.realize import sections
from encoders.controller.rewrite import cancelling_wraps

_INNER = (".sum", ".rounded", ".residue")
"""The nodes of error feedback, whose formats follow from the others."""
_BOUNDED = "This is only bounded:"
_LARGE_RESPONSE = 2**19
GROWING_ROUNDINGS = (
    "Nothing is proved for all time: these poles amplify a rounding so much that, at worst, it enlarges the"
    " values and with them the next roundings."
)


def added(result: Result, notes: Iterable[str], budget: Budget) -> Result:
    """Adds notes to a result. They are computed only while there is time, so the verdict is never lost."""
    budget.learnt(result)
    found = list(result.notes)
    with contextlib.suppress(OutOfTime):
        for note in notes:
            found.append(note)
    return replace(result, notes=found)


def fails_later(sample: int) -> str:
    return f"It fails later, at sample {sample}. Without --bound, the input is shown."


def drifts(samples: int | None) -> list[str]:
    if samples is None:
        return []
    return [
        f"Under a held input a state drifts steadily. At that rate it overflows after {samples:,} samples."
    ]


def later_overflow(problem: Problem) -> list[str]:
    """A note on why overflow is ruled out only up to the bound."""
    analysis = problem.analysis
    if analysis.responses.sums.tail is None:
        return [f"{_BOUNDED} {_why_unsettled(problem)}, so values may grow until they overflow."]
    names = [probe.node.name for probe, _ in analysis.unbounded.before_overflow.possible_overflows]
    return [
        f"{_BOUNDED} {name} may overflow later. Without --bound, that is looked into." for name in names[:1]
    ]


def later_error(problem: Problem, forever: Fraction | None, envelope: Envelope) -> list[str]:
    """What is known of the error after the bound."""
    analysis = problem.analysis
    if forever is not None:
        bound = up(forever, 4)
        if analysis.unbounded.ranges.possible_overflows:
            return [f"For all time only {bound} is proved, as values may overflow."]
        if problem.all_time:
            return []
        if problem.model.error_limit is None:
            return [f"For all time, at most {bound}."]
        return [f"{_BOUNDED} for all time only {bound} is proved. Without --bound, that is looked into."]
    if analysis.responses.error.tail is not None and is_rounding_alone(problem):
        return [GROWING_ROUNDINGS, *_while_bounded(problem)]
    if analysis.responses.error.tail is not None:
        return ["Nothing is proved for all time, as values may overflow. See --property overflow."]
    lead = "Nothing is proved for all time:" if problem.all_time else _BOUNDED
    notes = [f"{lead} {_why_unsettled(problem)}, so the error may grow for ever."]
    peaks = envelope.ceilings.max(axis=(1, 2))
    half = len(peaks) // 2
    if len(peaks) == problem.samples and half and 0 < peaks[half - 1] < peaks[-1] < math.inf:
        early, late = (_size(problem, peaks[k]) for k in (half - 1, -1))
        notes.append(f"Its bound grows from {early} after {half} samples to {late} after {len(peaks)}.")
    if not problem.datapath.has_plant:
        notes.append("Add a `plant` to check the closed loop, or set --bound to the longest time it runs.")
    return notes


def _while_bounded(problem: Problem) -> list[str]:
    """The bound over the longest of some horizons for which there is one."""
    for samples in (2**power for power in range(14, 4, -2) if problem.all_time):
        bounds = Bounds(problem.analysis, samples)
        if not bounds.before_overflow.possible_overflows:
            peak = float(bounds.error_envelope().peaks.max())
            return [f"Within {counted(samples, 'sample')}, the error is at most {_size(problem, peak)}."]
    return []


def is_rounding_alone(problem: Problem) -> bool:
    """Whether only the growth of a float's own roundings keeps an overflow from being ruled out."""
    analysis, layout = problem.analysis, problem.datapath.arithmetic.floating
    if layout is None or problem.datapath.arithmetic.formats or problem.model.design.adc:
        return False
    boxes = analysis.input_boxes + analysis.typical_boxes
    return bool(Envelope(analysis.responses.sums, boxes, None).peaks.max() < math.sqrt(layout.most))


def _why_unsettled(problem: Problem) -> str:
    ideal = problem.analysis.responses.sums.tail is not None
    system = "the ideal system" if ideal else "the quantized system"
    if is_stable(problem.datapath, ideal):
        return f"{system} settles too slowly to be followed to the end"
    return f"{system} has a pole on or outside the unit circle (an integrator is one)"


def against_overflow(problem: Problem, name: str, budget: Budget) -> Iterator[str]:
    arithmetic = problem.datapath.arithmetic
    if name in cancelling_wraps(problem.datapath) and name in problem.datapath.sources:
        yield (
            "This wrap cancels in the sums that read it, as in a CIC filter. It does no harm while the"
            " outputs fit, which --property quantization-error decides."
        )
        return
    horizon = _Horizon(problem, problem.analysis.responses.sums.tail is not None, budget)
    if not horizon.unbounded and not is_stable(problem.datapath):
        cure = "stabilize the loop" if problem.datapath.has_plant else "check it in its loop, with a `plant`"
        yield f"No word is long enough for all time, since {_why_unsettled(problem)}: {cure}."
    peaks, types = horizon.bounds(problem).envelope.peaks.max(axis=1), problem.datapath.types
    if not np.isfinite(peaks).all() or not isinstance(types[name], Format):
        return
    sizes: dict[str, float] = {}
    for probe, peak in zip(problem.analysis.probes, peaks.tolist(), strict=True):
        sizes[probe.node.name] = max(peak, sizes.get(probe.node.name, 0))
    yield from _between_sections(problem, name, sizes)
    words = {
        each: (t, math.ceil(size * 1.0001) + 2)
        for each, size in sizes.items()
        if isinstance(t := types[each], Format)
    }
    needed = {
        each.removesuffix("'"): layout.int_bits_for(-size, size) for each, (layout, size) in words.items()
    }
    for wider in (_widened(arithmetic, needed, more) for more in (0, 1)):
        if arithmetic.wires and wider != arithmetic and horizon.cannot_overflow(arithmetic=wider):
            yield f"With {_changes(arithmetic, wider)}, nothing overflows {horizon}."
            break
    share = Fraction(down(min(Fraction(layout.most * 98, size * 100) for layout, size in words.values()), 2))
    ranges = tuple((low * share, high * share) for low, high in problem.model.design.input_ranges)
    if Fraction(1, 1000) < share < 1 and horizon.cannot_overflow(input_ranges=ranges):
        yield f"With the inputs scaled by {down(share)}, nothing overflows {horizon}."


def _between_sections(problem: Problem, name: str, peaks: dict[str, float]) -> Iterator[str]:
    room, output = problem.datapath.arithmetic.signal.most, problem.datapath.outputs[0]
    if problem.datapath.arithmetic.formats:
        return
    if not (name.startswith("section") and peaks.get(output, math.inf) <= room < peaks[name]):
        return
    yield f"{output} would fit, but inside the cascade {name} can reach {_size(problem, peaks[name])}."
    section, factor = name.partition(".")[0], 2 ** math.ceil(math.log2(peaks[name] / room))
    if name.endswith(".w"):
        yield "DFII stores a section's gain before its zeros cut it down: try --realization DFI."
    elif section != f"section{len(sections(problem.model.design))}":
        yield f"Divide the numerator of {section} by {factor} and multiply a later one by as much."


def against_error(problem: Problem, run: Run, limit: Fraction, budget: Budget) -> Iterator[str]:
    datapath, arithmetic = problem.datapath, problem.datapath.arithmetic
    if problem.all_time and problem.analysis.responses.error.tail is None:
        problem = problem.within(problem.extent(run))
    analysis, samples = problem.analysis, None if problem.all_time else problem.samples
    if harmless := cancelling_wraps(datapath):
        run = Run(datapath, run.inputs, faults=datapath.by_name.keys() - set(harmless))
    if run.first_fault and run.first_fault[0] <= (run.first_over(limit) or 0):
        sample, name = run.first_fault
        yield f"Overflow is to blame: {name} overflows at sample {sample}. See --property overflow."
        return
    if any(coefficient.int_bits_needed for coefficient in datapath.coefficients()):
        yield "A coefficient does not fit its format: mend `coefficients` first."
        return
    response, row = analysis.responses.error, datapath.outputs.index(run.worst.output)
    coefficients, roundings = (
        max(0.0, float(Envelope(response, boxes, samples).peaks[row].max()))
        for boxes in (analysis.input_boxes, analysis.typical_boxes)
    )
    if not (limit and 0 < coefficients + roundings < math.inf):
        return
    yield (
        f"Quantized coefficients account for up to {_size(problem, coefficients)},"
        f" and rounded values for {'about' if arithmetic.floating else 'up to'} {_size(problem, roundings)}."
    )
    if run.first_fault:
        yield f"{run.first_fault[1]} also overflows, at sample {run.first_fault[0]}."
    if lost := vanished(datapath):
        yield f"These round to zero: {listed([constant.name for constant in lost])}."
    if (adc := problem.model.design.adc) and datapath.has_plant:
        horizon = _Horizon(problem, response.tail is not None, budget)
        more = max(1, math.ceil(math.log2(Fraction(coefficients + roundings) * problem.step / limit)))
        for bits in range(adc.bits + more, min(adc.bits + more + 2, MAX_WORD_BITS)):
            if horizon.meets(limit, adc=replace(adc, bits=bits)):
                yield f"With adc_bits = {bits}, the limit is met {horizon}."
                break
    if arithmetic.floating:
        yield from _in_floats(problem, limit, _Horizon(problem, response.tail is not None, budget))
        return
    if not arithmetic.wires:
        yield "A preset's words are fixed: try a longer one. `bmc tune` finds how many bits are needed."
        return
    horizon, steps = _Horizon(problem, response.tail is not None, budget), limit / problem.step
    first = max(1, math.ceil(math.log2(coefficients + roundings) - math.log2(as_float(steps) + 1e-300)))
    for finer in (_finer(arithmetic, first + more) for more in (0, 1, 2, 4, 8)):
        if horizon.meets(limit, arithmetic=finer):
            yield f"With {_changes(arithmetic, finer)}, the limit is met {horizon}. See `bmc tune`."
            break
    wide = replace(arithmetic, accumulator=Accumulator.WIDE)
    if wide != arithmetic and coefficients < steps and horizon.meets(limit, arithmetic=wide):
        yield f"With accumulator = 'wide', the limit is met {horizon}."
    shaped = replace(arithmetic, error_feedback=(1,))
    may_shape = wide == arithmetic != shaped and coefficients < steps and _other_forms(problem.model.design)
    if may_shape and horizon.meets(limit, arithmetic=shaped):
        yield f"With error_feedback = true, the limit is met {horizon}."


def _in_floats(problem: Problem, limit: Fraction, horizon: "_Horizon") -> Iterator[str]:
    """The cheapest cures first. The delta forms keep the digits that poles near z = 1 lose."""
    design, arithmetic = problem.model.design, problem.datapath.arithmetic
    if not arithmetic.fused and horizon.meets(limit, arithmetic=replace(arithmetic, fused=True)):
        yield f"With fused = true, the limit is met {horizon}."
    for form in _other_forms(design):
        if horizon.meets(limit, realization=form):
            yield f"With --realization {form}, the limit is met {horizon}."
            break
    if arithmetic.floating != FLOAT64 and horizon.meets(
        limit, arithmetic=replace(arithmetic, floating=FLOAT64)
    ):
        yield f"With number_type = 'float64', the limit is met {horizon}."


def bounded_in_floats(problem: Problem, budget: Budget) -> Iterator[str]:
    """For an error that is measured and has no bound: a realization that has one."""
    if problem.analysis.responses.error.tail is not None:
        horizon = _Horizon(problem, True, budget)
        for form in _other_forms(problem.model.design):
            if (error := horizon.error(realization=form)) is not None:
                yield f"With --realization {form}, the error is at most {up(error, 3)} {horizon}."
                return


def _other_forms(design: Design) -> list[Realization]:
    """Sections first, and then the delta operator. Neither does anything for a filter without poles."""
    filters = sections(design)
    if not any(any(each.den[1:]) for each in filters):
        return []
    may_split = len(filters) == 1 and len(filters[0].den) > 3
    names = ["CDFI", "CDFII", "CDDFII", "CTDDFII"] if may_split else ["DFII", "TDFII", "DDFII", "TDDFII"]
    return [form for form in map(Realization, names) if form != design.realization]


class _Horizon:
    """Analyses variants of the design, for all time if the system allows it."""

    def __init__(self, problem: Problem, unbounded: bool, budget: Budget) -> None:
        self._problem, self.unbounded, self._budget = problem, unbounded, budget

    def __str__(self) -> str:
        return "for all time" if self.unbounded else f"for {counted(self._problem.samples, 'sample')}"

    def bounds(self, problem: Problem) -> Bounds:
        return problem.analysis.unbounded if self.unbounded else problem.analysis.bounded

    def cannot_overflow(self, **changes: Any) -> bool:
        other = self._variant(changes)
        return other is not None and not self.bounds(other).before_overflow.possible_overflows

    def meets(self, limit: Fraction, **changes: Any) -> bool:
        return (error := self.error(**changes)) is not None and error <= limit

    def error(self, **changes: Any) -> Fraction | None:
        """A bound. A float that may become infinite has none."""
        if (other := self._variant(changes)) is None:
            return None
        bounds = self.bounds(other)
        if other.datapath.arithmetic.floating and bounds.before_overflow.possible_overflows:
            return None
        peak = float(bounds.error_peaks(bounds.error_envelope()).max())
        return Fraction(peak) * other.step if peak < math.inf else None

    def _variant(self, changes: dict[str, Any]) -> Problem | None:
        self._budget.check()
        if self._problem.analysis.responses.sums.values.size > _LARGE_RESPONSE:
            # An analysis and its bounds refer to each other, so the last variant's are still held.
            gc.collect()
        arithmetic = changes.get("arithmetic", self._problem.datapath.arithmetic)
        layouts = (arithmetic.signal, arithmetic.coefficient, *dict(arithmetic.formats).values())
        if max(arithmetic.coefficient_bits or 0, *(layout.bits for layout in layouts)) > MAX_WORD_BITS:
            return None
        try:
            return self._problem.varied(**changes)
        except InputError:
            return None


def _size(problem: Problem, steps: float) -> str:
    return up(Fraction(steps) * problem.step, 3)


def _changes(old: Arithmetic, new: Arithmetic) -> str:
    # Coefficients follow the signals unless the file sets them apart.
    before, after = (arithmetic.settings(old.coefficient != old.signal) for arithmetic in (old, new))
    return " and ".join(f"{name} = {value}" for name, value in after.items() if before.get(name) != value)


def _widened(arithmetic: Arithmetic, needed: Mapping[str, int], more: int) -> Arithmetic:
    """With the integer bits that each signal needs, and `more`."""
    own, register = dict(arithmetic.formats), arithmetic.accumulator_int_bits

    def widened(layout: Format, names: Iterable[str]) -> Format:
        return Format(
            max([layout.int_bits, *(needed[n] + more for n in names if n in needed)]), layout.frac_bits
        )

    signal = widened(
        arithmetic.signal, (name for name in needed if name not in own and not name.endswith(_INNER))
    )
    return replace(
        arithmetic,
        signal=signal,
        coefficient=signal if arithmetic.coefficient == arithmetic.signal else arithmetic.coefficient,
        accumulator_int_bits=register and max(register, max(needed.values()) + more),
        formats=tuple((name, widened(layout, [name])) for name, layout in own.items()),
    )


def _finer(arithmetic: Arithmetic, more: int) -> Arithmetic:
    signal, coefficient, register = (
        arithmetic.signal,
        arithmetic.coefficient,
        arithmetic.accumulator_frac_bits,
    )
    return replace(
        arithmetic,
        signal=Format(signal.int_bits, signal.frac_bits + more),
        coefficient=Format(coefficient.int_bits, coefficient.frac_bits + more),
        formats=tuple((name, Format(t.int_bits, t.frac_bits + more)) for name, t in arithmetic.formats),
        coefficient_bits=arithmetic.coefficient_bits and arithmetic.coefficient_bits + more,
        accumulator_frac_bits=None if register is None else register + more,
    )
