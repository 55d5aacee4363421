"""Floats, a format for each signal, ADCs and error feedback, against NumPy, APyTypes and enumeration."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import signal

from bmc.errors import InputError
from encoders.controller.design import Converter, Design, Realization
from encoders.controller.formats import FLOAT32, Accumulator, Arithmetic, Format, Overflow, Rounding
from encoders.controller.realize import realize
from encoders.controller.simulate import run
from tests.controller.designs import (
    can_overflow,
    checked,
    largest_error,
    random_state_space,
    rational,
    with_formats,
)
from tests.controller.support import load
from tests.controller.test_arithmetic import UNIT, cast, fixed, quantized, word_of

BIQUAD = "num = [0.0675 0.135 0.0675]; den = [1 -1.143 0.4128];\n"
FIXED = BIQUAD + "int_bits = 2; frac_bits = 10;\n"
LOOP = "controller = tf(0.5, 1, 1); plant = tf(0.5, [1 -0.5], 1); int_bits = 4; frac_bits = 12;\n"
SECTIONS = "0.3 0.2 0.1 1 -0.5 0.25", "0.5 -0.4 0.3 1 -0.3 0.4"
HAIR = Fraction(1, 10**20)


def outputs(datapath, inputs):
    return [rational(sample.values["y1"]) for sample in run(datapath, [[value] for value in inputs])]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1.0, "subnormal"])
def test_floats_equal_the_hardware_bit_for_bit(kind, scale):
    scale = np.finfo(kind).tiny if scale == "subnormal" else scale
    inputs = (np.random.default_rng(0).uniform(-1, 1, 60) * scale).astype(kind)
    (b0, b1, b2), (a1, a2) = kind([0.0675, 0.135, 0.0675]), kind([1.143, -0.4128])
    u1 = u2 = y1 = y2 = kind(0)
    expected = []
    for u in inputs:
        u1, u2, y1, y2 = u, u1, b0 * u + b1 * u1 + b2 * u2 + a1 * y1 + a2 * y2, y1
        expected.append(Fraction(float(y1)))
    datapath = load(f"{BIQUAD}number_type = '{kind.__name__}';").datapath()
    assert outputs(datapath, map(Fraction, inputs.tolist())) == expected


def test_each_signal_is_stored_in_its_own_format():
    for seed in range(40):
        rng = random.Random(seed)
        layouts = {name: Format(rng.randint(1, 3), rng.randint(2, 9)) for name in ("u1", "x1", "x2", "y1")}
        modes = rng.choice(list(Rounding)), rng.choice(list(Overflow))
        words, system = Format(2, 6), replace(random_state_space(rng, 2, 1, 1), x0=())
        arithmetic = Arithmetic(words, words, *modes, Accumulator.WIDE, formats=tuple(layouts.items()))
        datapath = realize(Design(system, arithmetic, UNIT))
        state, (entry,) = [fixed(0, 1, 0)] * 2, datapath.inputs
        for sample in run(datapath, [[rng.randint(entry.least, entry.most)] for _ in range(10)]):
            operands = [*state, fixed(sample.values["u1"], layouts["u1"].int_bits, layouts["u1"].frac_bits)]
            rows = {
                "y1": system.c[0] + system.d[0],
                "x1": system.a[0] + system.b[0],
                "x2": system.a[1] + system.b[1],
            }
            y, *state = (
                cast(
                    sum(
                        (quantized(c, words) * x for c, x in zip(row, operands, strict=True)), fixed(0, 1, 0)
                    ),
                    layouts[name].int_bits,
                    layouts[name].frac_bits,
                    *modes,
                )
                for name, row in rows.items()
            )
            assert (sample.values["y1"], *sample.following) == tuple(map(word_of, (y, *state))), seed


@pytest.mark.parametrize("seed", range(16))
def test_verdicts_with_a_format_for_each_signal_agree_with_enumeration(seed):
    design = with_formats(seed)
    datapath = realize(design)
    worst = largest_error(datapath, 2)
    for engine in ("auto", "smt"):
        assert checked("quantization-error", design, 2, worst, engine=engine).verdict == "holds"
        assert (
            not worst
            or checked("quantization-error", design, 2, worst - HAIR, engine=engine).verdict == "violated"
        )
        assert (checked("overflow", design, 2, engine=engine).verdict == "violated") == can_overflow(
            datapath, 2
        )


def test_formats_are_read_from_a_struct_and_from_the_command_line():
    text = "sos = [1 2 1 1 -0.5 0.2; 1 2 1 1 -0.4 0.1]; int_bits = 2; frac_bits = 10;"
    text += "formats.section1.y = [5 7]; formats.u1 = [1 7];"
    types = load(text, settings={"formats.y1": "[8 -2]", "formats.u1": "[1 9]"}).datapath().types
    assert [types[name] for name in ("u1[-2]", "section1.y[-1]", "y1")] == [
        Format(1, 9),
        Format(5, 7),
        Format(8, -2),
    ]


def test_each_coefficient_can_have_its_own_binary_point():
    text = "num = [0.0001 100.7]; den = 1; int_bits = 9; frac_bits = 7; coefficient_bits = 8;"
    assert [c.value for c in load(text).datapath().coefficients()] == [Fraction(105, 2**20), 101]


def test_an_adc_quantizes_the_reading_over_its_range_and_saturates():
    design = replace(load(LOOP).design, adc=Converter(4, (Fraction(-3, 4), Fraction(3, 4))))
    seen = set()
    for sample in run(realize(design), [[4096]] * 3 + [[-16000]] * 6 + [[16000]] * 6):
        code = max(-8, min(7, round(rational(sample.values["y1"]) / 4096 / Fraction(3, 32))))
        assert sample.values["sensed_y1"] == code * 384
        seen.add(code)
    assert {-8, 7} < seen
    assert load(FIXED + "adc_bits = 8; input_range = [0 0.9];").datapath().inputs[0].type == Format(
        0, 8, False
    )


def test_error_feedback_adds_the_dropped_bits_to_the_next_sum():
    text = (
        "num = 1/64; den = [1 -63/64]; int_bits = 2; frac_bits = 6; rounding = 'floor'; accumulator = 'wide';"
    )
    y = residue = 0
    expected = []
    for _ in range(400):
        y, residue = divmod(20 + 63 * y + residue, 64)
        expected.append(y)
    assert outputs(load(text + "error_feedback = true;").datapath(), [20] * 400) == expected
    plain, shaped = (
        Fraction(checked("quantization-error", load(text + more).design, None).values["proved"])
        for more in ("", "error_feedback = true;")
    )
    assert (expected[-1], shaped < plain / 30) == (20, True)


@pytest.mark.parametrize("realization", ["DFI", "DFII", "TDFII", "DDFI", "DDFII", "TDDFII"])
@pytest.mark.parametrize("more", ["", "accumulator = 'wide'; error_feedback = [2 -1];"])
def test_a_section_after_a_decimation_equals_that_section_run_on_the_kept_samples(realization, more):
    settings = f"int_bits = 2; frac_bits = 6; realization = '{realization}'; {more}"
    first, second = (load(f"sos = [{row}]; {settings}").datapath() for row in SECTIONS)
    both = load(f"sos = [{'; '.join(SECTIONS)}]; decimation = [3 2]; {settings}")
    inputs = [random.Random(k).randint(-64, 64) for k in range(60)]
    between = list(map(int, outputs(first, inputs)))
    assert both.design.decimation == 6
    for phase in range(3):
        assert outputs(both.datapath(), inputs)[phase::3] == outputs(second, between[phase::3])


@pytest.mark.parametrize("realization", ["DFI", "DFII", "TDFII", "DDFII"])
@pytest.mark.parametrize("fused", [False, True])
def test_the_bracket_in_float32_is_narrow_and_covers_random_runs(realization, fused):
    design = load(f"{BIQUAD}number_type = 'float32'; fused = {int(fused)};").design
    design = replace(design, realization=Realization(realization))
    values = checked("quantization-error", design, None).values
    reached, proved = Fraction(values["reached"]), Fraction(values["proved"])
    inputs = np.random.default_rng(0).choice([-1, 1], 200) * np.random.default_rng(1).uniform(0.9, 1, 200)
    inputs = [FLOAT32.rounded(Fraction(value)) for value in inputs]
    ideal = signal.lfilter([0.0675, 0.135, 0.0675], [1, -1.143, 0.4128], np.array(inputs, float))
    assert (
        np.abs(np.array(outputs(realize(design), inputs), float) - ideal).max()
        < reached
        <= proved
        < 5 * reached
    )


def test_a_float_that_becomes_infinite_is_an_overflow():
    design = load("num = 1; den = [1 -3]; number_type = 'float32';").design
    result = checked("overflow", design, None)
    assert (result.verdict, result.values["sample"]) == ("violated", "81")
    assert checked("overflow", design, 12).verdict == "holds"


def test_a_float_that_becomes_infinite_in_a_loop_is_an_overflow():
    text = "plant = tf(0.5, [1 -0.9], 1); controller = tf(9, 1, 1); number_type = 'float32';"
    assert checked("overflow", load(text).design, None).verdict == "violated"


@pytest.mark.parametrize("settings", ["number_type = 'float32';", "number_type = 'float64';"])
def test_a_search_among_overflows_keeps_float_inputs_in_their_range(settings):
    design = load(f"num = 3; den = [1 0.5]; input_range = [0.25 0.75]; formats.y1 = [2 9]; {settings}").design
    assert Fraction(checked("quantization-error", design, 8).values["reached"]) > 1


@pytest.mark.parametrize("settings", ["number_type = 'float32';", "int_bits = 3; frac_bits = 22;"])
def test_the_bracket_of_a_long_fir_is_narrow(settings):
    values = checked("quantization-error", load(f"h = fir1(299, 0.2); {settings}").design, None).values
    assert Fraction(values["reached"]) > Fraction(values["proved"]) * Fraction("0.8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIXED + "formats.w = [2 14];", "no such signal; it has u1, y1"),
        (FIXED + "formats = [2 14];", "a field for each signal"),
        (FIXED + "formats.y1 = [2 14.5];", "two whole numbers"),
        (FIXED + "formats.y1 = [40 40];", "from 1 to 64"),
        (FIXED + "formats.u1 = [0 8];", "goes beyond its format"),
        (FIXED + "fused = true;", "fused is for floats"),
        (FIXED + "number_type = 'single';", "float32"),
        (FIXED + "error_feedback = true;", "accumulator = 'wide'"),
        (FIXED + "adc_range = [-1 1];", "needs adc_bits"),
        (FIXED + "adc_bits = 12; adc_range = [-3.3 3.3];", "power of two"),
        (FIXED + "coefficient_bits = 8; coefficient_int_bits = 2;", "cannot be set"),
        (LOOP + "decimation = 4;", "open loop"),
        (FIXED + "decimation = [2 2];", "one for each row of sos"),
        (FIXED + "decimation = 2.5;", "whole numbers"),
        (f"sos = [{'; '.join(SECTIONS)}]; decimation = [2 1]; preset = 'cmsis-q15';", "does not decimate"),
        (LOOP + "number_type = 'float32'; adc_bits = 12;", "needs adc_range"),
        (BIQUAD + "preset = 'cmsis-q15'; number_type = 'float32';", "fixes the arithmetic"),
        ("num = 1e39; den = 1; number_type = 'float32';", "too large for float32"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_at_its_line(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(text).datapath()
    assert refusal.value.line


def test_a_variable_that_the_script_computes_with_is_no_setting():
    text = "adc_bits = 12; num = 100 / 2^adc_bits; den = 1; dac_bits = 8;"
    with pytest.raises(InputError, match="not clear whether adc_bits is a setting"):
        load(text + "int_bits = 2; frac_bits = 14;")
    model = load(text, settings={"int_bits": "2", "frac_bits": "14"})
    assert model.design.adc is None
    assert any("adc_bits is the script's own" in fact for fact in model.facts)
