"""A header that sets up CMSIS-DSP's own routine with the coefficients that were checked."""

from fractions import Fraction

from bmc.controller.c.expressions import array, literal
from bmc.controller.c.program import Program, indented, joined
from bmc.output import c_comment
from encoders.controller import convert
from encoders.controller.design import Design, Limits
from encoders.controller.formats import Routine
from encoders.controller.presets import Preset
from encoders.controller.realize import sections
from encoders.controller.realize.cmsis import pid_gains

_FIR_PADDING = 16
"""Helium's routines read on to the end of a vector, and want zeros there."""


def header(program: Program, design: Design, preset: Preset) -> str:
    writer = _Writer(program, design, preset)
    parts = {Routine.FIR: writer.fir, Routine.PID: writer.pid}.get(preset.routine, writer.biquads)()
    is_whole = design.limits == Limits() and design.adc is None and design.decimation == 1
    left = "" if is_whole else " The design's limits, converter and decimation are left to the caller."
    macro = program.prefix.upper()
    return joined(
        c_comment(f"Written by bmc; see {program.stem}.h. It sets up {preset.function}.{left}"),
        *[c_comment("Its input is the error, r - y.")] * program.datapath.has_plant,
        *[c_comment("Build CMSIS-DSP with -ffp-contract=off, and no -ffast-math.")]
        * (writer.kind == "float"),
        f"#ifndef {macro}_CMSIS_H",
        f"#define {macro}_CMSIS_H",
        "",
        '#include "arm_math.h"',
        "",
        *parts,
        "",
        "#endif",
    )


class _Writer:
    def __init__(self, program: Program, design: Design, preset: Preset) -> None:
        self._name, self._macro, self._design = program.prefix, program.prefix.upper(), design
        self._preset, self._numbers = preset, preset.numbers
        self._values = {each.name: each.value for each in program.datapath.coefficients()}
        self._type = "float32_t" if preset.numbers == "f32" else f"{preset.numbers}_t"
        self.kind = program.word_type

    def _literal(self, value: Fraction) -> str:
        return literal(value / self._design.arithmetic.coefficient_type(value).step, self.kind)

    def _table(self, names: list[str]) -> str:
        entries = (self._literal(self._values.get(name, Fraction(0))) for name in names)
        return array(f"{self._type} {self._name}_coefficients[{len(names)}]", entries)

    def _init(self, instance: str, parameters: str, *lines: str) -> list[str]:
        head = f"static inline void {self._name}_cmsis_init({instance}_{self._numbers} *instance{parameters})"
        return [head, "{", *indented(lines), "}"]

    def biquads(self) -> list[str]:
        count, is_direct = len(sections(self._design)), self._preset.routine is Routine.DF1
        order = ["{}b0", *["0"] * (self._numbers == "q15"), "{}b1", "{}b2", "-{}a1", "-{}a2"]
        prefixes = [f"section{number}." for number in range(1, count + 1)] if count > 1 else [""]
        shift = f", {self._design.arithmetic.coefficient.int_bits - 1}" * self._preset.has_post_shift
        call = f"arm_{self._preset.routine}_init_{self._numbers}"
        return [
            f"#define {self._macro}_STAGES {count}",
            f"#define {self._macro}_STATE_LENGTH {count * (4 if is_direct else 2)}",
            "",
            c_comment(f"For each stage: {', '.join(name.format('') for name in order)}."),
            self._table([name.format(prefix) for prefix in prefixes for name in order]),
            "",
            c_comment(f"state has {self._macro}_STATE_LENGTH elements."),
            *self._init(
                "arm_biquad_casd_df1_inst" if is_direct else "arm_biquad_cascade_df2T_instance",
                f", {self._type} *state",
                f"{call}(instance, {self._macro}_STAGES, {self._name}_coefficients, state{shift});",
            ),
        ]

    def fir(self) -> list[str]:
        count = len(convert.normalized(sections(self._design)[0]).num)
        count = max(4, count + count % 2) if self._numbers == "q15" else count
        call, macro = f"arm_fir_init_{self._numbers}", self._macro
        return [
            f"#define {macro}_TAPS {count}",
            f"#define {macro}_STATE_LENGTH(block_size) ({macro}_TAPS + (block_size))",
            "",
            c_comment("The last tap comes first. Any entries beyond the taps are padding."),
            self._table([*(f"b{i}" for i in reversed(range(count))), *["0"] * (-count % _FIR_PADDING)]),
            "",
            c_comment(
                f"state has {macro}_STATE_LENGTH(block_size) elements; CMSIS-DSP asks more for Helium."
            ),
            *self._init(
                "arm_fir_instance",
                f", {self._type} *state, uint32_t block_size",
                f"{call}(instance, {macro}_TAPS, {self._name}_coefficients, state, block_size);",
            ),
        ]

    def pid(self) -> list[str]:
        gains = pid_gains(sections(self._design)[0], self._design.arithmetic)
        lines = (f"instance->{gain.name} = {self._literal(gain.value)};" for gain in gains)
        return self._init("arm_pid_instance", "", *lines, f"arm_pid_init_{self._numbers}(instance, 1);")
