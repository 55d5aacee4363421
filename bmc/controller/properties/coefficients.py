"""`coefficients`: a fault that would make any pass misleading, so it is looked for whatever was asked.

Either a constant does not fit its format, or so many round to zero that an output no longer hears its inputs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bmc.controller.explain.facts import frac_bits_to_keep, vanished
from bmc.controller.explain.numbers import brief, digits_to_part
from bmc.phrases import listed
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Constant, Datapath, Sum
from encoders.controller.formats import Format, Routine

NAME = "coefficients"


@dataclass(frozen=True)
class _Fault:
    summary: str
    setting: str
    needed: int
    notes: list[str]


def check(datapath: Datapath) -> Result:
    faults = [*_misfits(datapath), *_deafness(datapath)]
    if not faults:
        return Result(NAME, Verdict.HOLDS, Scope.UNBOUNDED, "all fit their format")
    return Result(
        NAME,
        Verdict.VIOLATED,
        Scope.UNBOUNDED,
        "; ".join(fault.summary for fault in faults),
        values={fault.setting: str(fault.needed) for fault in sorted(faults, key=lambda fault: fault.needed)},
        notes=[note for fault in faults for note in fault.notes],
    )


def _misfits(datapath: Datapath) -> Iterator[_Fault]:
    arithmetic = datapath.arithmetic
    for are_coefficients in (True, False):
        constants = datapath.coefficients() if are_coefficients else (d.initial for d in datapath.delays)
        misfits = sorted((c for c in constants if c.int_bits_needed), key=lambda c: -(c.int_bits_needed or 0))
        if not misfits:
            continue
        owners = {id(delay.initial): delay.type for delay in datapath.delays}
        layout = owners.get(id(misfits[0]), arithmetic.coefficient)
        assert isinstance(layout, Format)
        setting = "coefficient_int_bits" if are_coefficients and layout != arithmetic.signal else "int_bits"
        worst, needed, notes = misfits[0], misfits[0].int_bits_needed or 0, []
        if misfits[1:]:
            notes.append(f"These do not fit either: {listed([constant.name for constant in misfits[1:]])}.")
        if are_coefficients and arithmetic.routine:
            has_shift = arithmetic.routine is Routine.DF1
            notes.append(f"Set post_shift = {needed - 1}." if has_shift else "Scale the gain down to fit.")
        elif are_coefficients and needed < layout.bits:
            notes.append(
                f"To keep the word length and the signals' format, set coefficient_int_bits = {needed}"
                f" and coefficient_frac_bits = {layout.bits - needed}."
            )
        digits = max(6, digits_to_part(worst.ideal, worst.value))
        what = f"{worst.name} = {brief(worst.ideal, digits)} does not fit {layout}"
        summary = f"{what} and becomes {brief(worst.value, digits)}; it needs {setting} = {needed}"
        yield _Fault(summary, setting, needed, notes)


def _deafness(datapath: Datapath) -> Iterator[_Fault]:
    deaf = _hearing(datapath, lambda c: bool(c.ideal)) - _hearing(datapath, lambda c: bool(c.value))
    if not deaf:
        return
    lost = vanished(datapath)
    largest = max(lost, key=lambda constant: abs(constant.ideal))
    needed, arithmetic = frac_bits_to_keep(largest), datapath.arithmetic
    # Finer coefficients alone would leave products that are all less than half a step.
    setting = "frac_bits" if arithmetic.coefficient == arithmetic.signal else "coefficient_frac_bits"
    yield _Fault(
        f"{listed([constant.name for constant in lost])} round{'s' * (len(lost) == 1)} to zero in"
        f" {arithmetic.coefficient_type(largest.ideal)}, so {min(deaf)} ignores the input",
        setting,
        needed,
        [
            f"{largest.name} = {brief(largest.ideal, 3)} needs {setting} = {needed} to stay within 1%.",
            "Use longer words (`bmc tune` finds them), or filter at a lower sample rate.",
        ],
    )


def _hearing(datapath: Datapath, passes: Callable[[Constant], bool]) -> set[str]:
    """The outputs that depend on some input."""
    readers: dict[str, list[str]] = {}
    for delay in datapath.delays:
        readers.setdefault(delay.source, []).append(delay.name)
    for node in datapath.nodes:
        passed = (
            [t.operand for t in node.terms if passes(t.coefficient)]
            if isinstance(node, Sum)
            else node.operands
        )
        for name in passed:
            readers.setdefault(name, []).append(node.name)
    reached: set[str] = set()
    waiting = [entry.name for entry in datapath.inputs]
    while waiting:
        fresh = set(readers.get(waiting.pop(), ())) - reached
        reached |= fresh
        waiting += fresh
    return reached.intersection(datapath.outputs)
