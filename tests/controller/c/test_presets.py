"""The presets against Arm's own CMSIS-DSP, bit for bit."""

import random

import numpy as np
import pytest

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
