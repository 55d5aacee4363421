"""What to change, and the largest input that is safe without any change."""

import contextlib
import math
import re
from dataclasses import replace
from fractions import Fraction

from bmc.certificates.ranges.certificate import Claim
from bmc.controller.explain.numbers import brief
from bmc.controller.firmware.explain.faults import Event
from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.proof.prover import Prover
from bmc.controller.firmware.question import Question
from bmc.controller.search.deep import level
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from encoders.controller.datapath import Input
from encoders.controller.difference import needed_by
from encoders.controller.formats import Exact, Float, Format, Rounding, signed_bits

_HALVINGS, _BISECTIONS, _SECONDS = 136, 14, 1.5
_STRETCH = 600
_REMEDIES = {
    Hazard.NARROWING: "Saturate the value before it is narrowed. If the wrap is meant, end the line with "
    "`/* bmc: intended */`.",
    Hazard.CONVERSION: "Clamp the float before it is converted.",
    Hazard.DIVISION: "Test the divisor first.",
    Hazard.SHIFT: "Keep the count below the width of the value that is shifted.",
    Hazard.INDEX: "Clamp the index, or make the array longer.",
    Hazard.CONSTANT: "Give the constant a wider type, as with the suffix L, or fewer fractional bits.",
}


def remedies(question: Question, run: Run, event: Event) -> list[str]:
    hazard, notes = event.site.hazard, []
    if growing := _growing(question, run):
        notes.append(growing)
    if hazard is Hazard.SIGNED and isinstance(event.value, int):
        bits = signed_bits(event.value, event.value)
        wider = next((f"compute it in int{n}_t" for n in (32, 64) if bits <= n), "scale its operands down")
        notes += (
            [] if growing else [f"The result needs {bits} bits: {wider}, by a cast before the operation."]
        )
    elif hazard is Hazard.INFINITE and re.match(
        r"/", event.site.place.line.expanded[event.site.place.column - 1 :]
    ):
        notes.append(
            "Test that the divisor is not zero, or nearly so. If an infinity is meant, end the "
            "line with `/* bmc: intended */`."
        )
    elif hazard in _REMEDIES and not growing:
        notes.append(_REMEDIES[hazard])
    return notes


def _growing(question: Question, run: Run) -> str:
    """A variable that the fault depends on, and that has grown at a steady or a rising pace."""
    assert run.first_fault is not None
    if len(run) < 64 or question.hazards[run.first_fault[1]].hazard is Hazard.ASSERTION:
        return ""
    delays = [
        d for d in needed_by(run.datapath, [run.first_fault[1]]).delays if not isinstance(d.type, Exact)
    ]
    delays = [delay for delay in delays if delay.source in run.datapath.by_name][:16]
    for name, column in run.columns([delay.name for delay in delays]).items():
        sizes = [abs(column.values[len(run) * quarter // 4 - 1]) for quarter in (1, 2, 3, 4)]
        early, late = sizes[1] - sizes[0], sizes[3] - sizes[2]
        if 0 < early * 0.95 <= late <= early * 1.05:
            return (
                f"{name} grows without limit while the input is held. Clamp it, or stop it while the "
                "output is limited."
            )
        if 0 < early * 4 < late:
            return (
                f"{name} grows exponentially: the loop through it is unstable. Check the signs and "
                "digits of its coefficients."
            )
    return ""


def drifts(question: Question, doubts: list[str]) -> list[str]:
    """On the integers behind these faults that a held input moves steadily, too slowly to be followed."""
    datapath, notes = question.datapath, {}
    names = [delay.name for delay in needed_by(datapath, doubts).delays if isinstance(delay.type, Format)][
        :16
    ]
    for way in (1, -1) if names and not datapath.has_plant else ():
        held = [level(entry, way * (-1) ** index) for index, entry in enumerate(datapath.inputs)]
        if (run := Run(datapath, [held] * (3 * _STRETCH + 1))).first_fault:
            continue
        for name, column in run.columns(names).items():
            first, second, third = column.values[_STRETCH::_STRETCH]
            layout, pace = datapath.types[name], third - second
            if pace and pace == second - first and isinstance(layout, Format) and layout.signed:
                samples = ((layout.most if pace > 0 else layout.least) - third) * _STRETCH // pace
                notes[name] = (
                    f"While the inputs are held, {name} moves by {brief(Fraction(pace, _STRETCH))} a sample. "
                    f"Unless something stops it, it overflows after about {samples:,} samples."
                )
    return list(notes.values())[:3]


def safe_range(claim: Claim, budget: Budget) -> str:
    """A sentence on the widest `input_range` that is proved, with every input scaled alike; or nothing."""
    inputs, budget = claim.datapath.inputs, budget.part(min(_SECONDS, budget.remaining() / 4))
    best = None

    def is_safe(share: Fraction) -> bool:
        nonlocal best
        scaled = tuple(_scaled(entry, share) for entry in inputs)
        holds = (
            Prover(replace(claim, datapath=replace(claim.datapath, inputs=scaled))).by_ranges(budget)
            is not None
        )
        best = scaled if holds else best
        return holds

    with contextlib.suppress(OutOfTime):
        widest = max((math.ceil(entry.most - entry.least).bit_length() for entry in inputs), default=0)
        has_floats = any(isinstance(entry.type, Float) for entry in inputs)
        unsafe, safe = 0, min(_HALVINGS, widest + 8 if has_floats else widest - 2)
        if safe > 0 and is_safe(Fraction(1, 2**safe)):
            while safe - unsafe > 1:
                middle = (safe + unsafe) // 2
                unsafe, safe = (unsafe, middle) if is_safe(Fraction(1, 2**middle)) else (middle, safe)
            low, high = Fraction(1, 2**safe), Fraction(1, 2**unsafe)
            for _ in range(min(_BISECTIONS, 7 if has_floats else widest - safe)):
                low, high = ((low + high) / 2, high) if is_safe((low + high) / 2) else (low, (low + high) / 2)
    if best is None:
        return ""
    rows = "; ".join(f"{_written(entry.least)} {_written(entry.most)}" for entry in best)
    return f"It is proved for smaller inputs: --set 'input_range=[{rows}]'."


def _scaled(entry: Input, share: Fraction) -> Input:
    rest = Fraction(max(entry.least, min(entry.most, 0)))
    low, high = (rest + (end - rest) * share for end in (entry.least, entry.most))
    if not isinstance(entry.type, Float):
        return replace(entry, least=math.ceil(low), most=math.floor(high))
    # To three digits, so that the range that is shown is the one that was proved.
    low, high = (Fraction(max(entry.least, min(entry.most, Fraction(brief(end, 3))))) for end in (low, high))
    return replace(
        entry, least=-entry.type.rounded(-low, Rounding.FLOOR), most=entry.type.rounded(high, Rounding.FLOOR)
    )


def _written(end: int | Fraction) -> str:
    return str(end) if isinstance(end, int) else brief(end, 6)
