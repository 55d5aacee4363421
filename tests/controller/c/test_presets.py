"""The presets against Arm's own CMSIS-DSP, bit for bit."""

import random
import re
from fractions import Fraction

import numpy as np
import pytest

from bmc.controller.emit import emit
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import coefficients
from bmc.errors import InputError
from encoders.controller.presets import PRESETS
from encoders.controller.simulate import run
from tests.controller.support import load, matrix

dsp = pytest.importorskip("cmsisdsp", reason="the cmsisdsp package is not installed")


def library_output(bits, sections, post_shift, inputs):
    kind, words = (np.int16 if bits == 16 else np.int32), []
    for b0, b1, b2, _, a1, a2 in sections:
        scaled = [
            int(np.copysign(np.floor(abs(x) * 2.0 ** (bits - 1 - post_shift) + 0.5), x))
            for x in (b0, b1, b2, -a1, -a2)
        ]
        words += [scaled[0], 0, *scaled[1:]] if bits == 16 else scaled
    instance, state = (
        getattr(dsp, f"arm_biquad_casd_df1_inst_q{bits - 1}")(),
        np.zeros(4 * len(sections), kind),
    )
    getattr(dsp, f"arm_biquad_cascade_df1_init_q{bits - 1}")(
        instance, len(sections), np.array(words, kind), state, post_shift
    )
    return getattr(dsp, f"arm_biquad_cascade_df1_q{bits - 1}")(instance, np.array(inputs, kind)).tolist()


@pytest.mark.parametrize("bits", [16, 32])
def test_a_preset_equals_the_library(bits):
    overflows = samples = 0
    for seed in range(40):
        rng = random.Random(seed)
        size = rng.choice([0.2, 0.9, 1.9, 7.0])
        sections = [
            [*(rng.choice([round(rng.uniform(-size, size), 6)] * 4 + [0, 1]) for _ in range(3)), 1]
            + [round(rng.uniform(-a, a), 6) for a in (1.9, 0.9)]
            for _ in range(rng.randint(1, 3))
        ]
        datapath = load(f"sos = {matrix(sections)}; preset = 'cmsis-q{bits - 1}';").datapath()
        signal = datapath.arithmetic.signal
        inputs = [rng.randint(signal.least, signal.most) >> (10 if k < 20 else 0) for k in range(100)]
        ours = list(run(datapath, [[word] for word in inputs]))
        post_shift = datapath.arithmetic.coefficient.int_bits - 1
        assert [sample.values["y1"] for sample in ours] == library_output(bits, sections, post_shift, inputs)
        overflows, samples = overflows + sum(bool(sample.overflows) for sample in ours), samples + len(ours)
    assert 0.1 < overflows / samples < 0.9


def from_header(header, preset, inputs):
    """The library's outputs, when it is set up by the calls in the emitted header."""
    kind = {"q15": np.int16, "q31": np.int32, "f32": np.float32}[preset.numbers]

    def number(text):
        return kind(-(2**31) if text == "INT32_MIN" else text.removesuffix("f"))

    make = getattr(dsp, re.search(r"_cmsis_init\((\w+) \*instance", header)[1])
    init, arguments = re.search(r"(arm_\w+)\(instance, (.*)\);", header).groups()
    compute, inputs = getattr(dsp, preset.function), np.array(inputs, kind)
    if gains := re.findall(r"instance->(K.) = (.*);", header):
        instance = make(**{name: number(value).item() for name, value in gains})
        getattr(dsp, init)(instance, int(arguments))
        return [compute(instance, x) for x in inputs.tolist()]
    table = np.array([number(x) for x in re.findall(r"[^\s,]+", re.search(r"= {([^}]*)}", header)[1])], kind)
    count = int(re.search(r"_(?:STAGES|TAPS) (\d+)", header)[1])
    length = re.search(r"_STATE_LENGTH (\d+)", header)
    state = np.zeros(int(length[1]) if length else count + len(inputs) - 1, kind)
    table = table if length else table[:count]  # The wrapper takes the block size from the two lengths.
    shift = [int(last)] if (last := arguments.split()[-1]).isdigit() else []
    getattr(dsp, init)(instance := make(), count, table, state, *shift)
    return compute(instance, inputs).tolist()


def script_for(routine, rng, grid=10**9):
    def numbers(count, size):
        return [int(rng.uniform(-size, size) * grid) / grid for _ in range(count)]

    if routine == "fir":
        return f"num = {matrix([numbers(rng.choice([1, 3, 8, 33]), 0.6)])}; den = 1;"
    if routine == "pid":
        kp, ki, kd = (abs(x) for x in numbers(3, 0.33))
        formulas = "'IFormula', 'BackwardEuler', 'DFormula', 'BackwardEuler'"
        return (
            f"controller = pid({kp}, {ki * rng.randint(0, 1)}, {kd * rng.randint(0, 1)}, 0, 1, {formulas});"
        )
    rows = [[*numbers(3, 1.9), 1, *numbers(2, 0.49)] for _ in range(rng.randint(1, 3))]
    return f"sos = {matrix(rows)};" + f"section_scales = {matrix([[0.25, 0.5][: len(rows) - 1]])};" * (
        len(rows) > 1
    )


def both_outputs(name, text, inputs):
    model = load(f"{text} preset = '{name}';")
    ours = [sample.values["y1"] for sample in run(model.datapath(), [[x] for x in inputs])]
    return ours, from_header(emit(model, ControllerOptions(), None)["_cmsis.h"], PRESETS[name], inputs)


@pytest.mark.parametrize("name", PRESETS)
def test_the_library_set_up_by_the_emitted_header_computes_what_was_checked(name):
    """The package is built with -ffast-math, which reorders the float filters' sums in each unrolled copy."""
    preset = PRESETS[name]
    layout = preset.arithmetic().floating or preset.arithmetic().signal
    for seed in range(12):
        rng = random.Random(seed)
        if preset.numbers == "f32":
            inputs = [layout.rounded(Fraction(rng.uniform(-1, 1))) for _ in range(60)]
        else:
            inputs = [rng.randint(layout.least, layout.most) >> (6 if k < 30 else 0) for k in range(60)]
        ours, theirs = both_outputs(name, script_for(preset.routine, rng), inputs)
        if preset.numbers == "f32" and preset.routine != "pid":
            assert ours == pytest.approx(theirs, abs=2**-21 * max(map(abs, theirs)))
            # With so few bits nothing rounds, and so the order does not matter.
            ours, theirs = both_outputs(name, script_for(preset.routine, rng, grid=4), [1, 0, -1, 1])
        assert ours == theirs


@pytest.mark.parametrize("name", ["cmsis-f32", "cmsis-df2t-f32", "cmsis-fir-f32"])
def test_a_float_filter_sums_in_the_order_of_the_librarys_source(name):
    b0, b1, b2, a1, a2 = np.float32([0.31, -0.52, 0.27, 1.21, -0.63])
    inputs = np.random.default_rng(1).uniform(-1, 1, 60).astype(np.float32)
    x1 = x2 = y1 = y2 = s1 = s2 = np.float32(0)
    expected = []
    for x in inputs:
        y = {
            "cmsis-f32": b0 * x + b1 * x1 + b2 * x2 + a1 * y1 + a2 * y2,
            "cmsis-df2t-f32": b0 * x + s1,
            "cmsis-fir-f32": b2 * x2 + b1 * x1 + b0 * x,
        }[name]
        x1, x2, y1, y2, s1, s2 = x, x1, y, y1, b1 * x + s2 + a1 * y, b2 * x + a2 * y
        expected.append(float(y))
    text = f"num = [0.31 -0.52 0.27]; den = {'1' if 'fir' in name else '[1 -1.21 0.63]'};"
    assert both_outputs(name, text, list(map(Fraction, inputs.tolist())))[0] == expected


def test_a_pid_whose_gains_add_up_to_more_than_one_is_reported():
    datapath = load("num = [1.2 -0.7]; den = [1 -1]; preset = 'cmsis-pid-q15';").datapath()
    assert coefficients.check(datapath).summary.startswith("A0 = 1.2 does not fit <1,15>")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("num = 1; den = [1 -0.5]; preset = 'cmsis-fir-q15';", "no poles"),
        ("controller = pid(0.2, 0.1, 0.1, 3, 1); preset = 'cmsis-pid-f32';", "derivative has no filter"),
        ("controller = pid(3, 0.1, 0, 0, 1); preset = 'cmsis-pid-q31';", "Kp would be 2.9"),
        ("num = 1; den = [1 -0.5]; preset = 'cmsis-f32'; post_shift = 1;", "has no post_shift"),
        ("num = 1; den = [1 -0.5]; preset = 'cmsis-q15'; section_scales = 2;", "no cascade"),
    ],
)
def test_what_a_routine_cannot_compute_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        load(text).datapath()
