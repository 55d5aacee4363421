"""The arithmetic of CMSIS-DSP's biquads, FIR filters and PID controllers."""

from dataclasses import dataclass, replace

from encoders.controller.design import Design, Realization, Unrealizable
from encoders.controller.formats import FLOAT32, Accumulator, Arithmetic, Format, Overflow, Rounding, Routine
from encoders.controller.realize import realize

# Beyond this the Q15 routine's shifted sum may not fit the 32 bits that it saturates from.
MAX_POST_SHIFT = 13


@dataclass(frozen=True)
class Preset:
    routine: Routine
    numbers: str
    """q15, q31 or f32."""

    @classmethod
    def of(cls, arithmetic: Arithmetic) -> "Preset | None":
        numbers = "f32" if arithmetic.floating else f"q{arithmetic.signal.frac_bits}"
        return cls(arithmetic.routine, numbers) if arithmetic.routine else None

    @property
    def name(self) -> str:
        part = {Routine.DF1: "", Routine.DF2T: "df2t-"}.get(self.routine, f"{self.routine}-")
        return f"cmsis-{part}{self.numbers}"

    @property
    def function(self) -> str:
        return f"arm_{self.routine}_{self.numbers}"

    @property
    def realization(self) -> Realization:
        return {Routine.DF1: Realization.CDFI, Routine.DF2T: Realization.CTDFII}.get(
            self.routine, Realization.DFI
        )

    @property
    def has_post_shift(self) -> bool:
        return self.routine is Routine.DF1 and self.numbers != "f32"

    def arithmetic(self, post_shift: int = 0) -> Arithmetic:
        """Words are summed in 64 bits. That never overflows in Q15; in Q31 the wrapping store hides it."""
        if self.numbers == "f32":
            whole = Format(FLOAT32.bits, 0)
            return Arithmetic(whole, whole, wires=False, floating=FLOAT32, routine=self.routine)
        frac_bits, overflow = (15, Overflow.SATURATE) if self.numbers == "q15" else (31, Overflow.WRAP)
        formats = Format(1, frac_bits), Format(1 + post_shift, frac_bits - post_shift)
        return Arithmetic(
            *formats, Rounding.FLOOR, overflow, Accumulator.WIDE, wires=False, routine=self.routine
        )


PRESETS = {
    preset.name: preset
    for routine in Routine
    for numbers in (("f32",) if routine is Routine.DF2T else ("q15", "q31", "f32"))
    for preset in [Preset(routine, numbers)]
}


def with_preset(design: Design, preset: Preset, post_shift: int | None = None) -> Design:
    """By default `post_shift` is the least at which all fits."""
    if post_shift is not None and not preset.has_post_shift:
        raise Unrealizable(f"{preset.function} has no post_shift", "post_shift")
    if post_shift is not None and not 0 <= post_shift <= MAX_POST_SHIFT:
        raise Unrealizable(f"post_shift must be from 0 to {MAX_POST_SHIFT}", "post_shift")
    for shift in range(MAX_POST_SHIFT * preset.has_post_shift + 1) if post_shift is None else [post_shift]:
        design = replace(design, arithmetic=preset.arithmetic(shift), realization=preset.realization)
        if not any(coefficient.int_bits_needed for coefficient in realize(design).coefficients()):
            break
    return design
