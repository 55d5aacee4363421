"""The frequency properties against dense grids, python-control and long simulations."""

import random

import control
import numpy as np
import pytest
from scipy import signal

import bmc
from bmc import Verdict
from encoders.algebra.circle import convolved
from encoders.algebra.polynomials import times


def row(values):
    return "[" + " ".join(map(repr, map(float, values))) + "]"


def check(text, name, out=None, engine="auto", **settings):
    model = bmc.Source.of("m.m", text)
    return bmc.check(model, properties=[name], settings=settings, out=out, engine=engine).result(name)


def quantized(values, bits):
    return np.sign(values) * np.floor(np.abs(values) * 2**bits + 0.5) / 2**bits


def filter_script(num, den, bits):
    return f"Ts = 0.001; num = {row(num)}; den = {row(den)}; int_bits = 6; frac_bits = {bits};"


def random_filter(seed):
    rng = random.Random(seed)
    edge, bits = rng.uniform(0.15, 0.6), rng.randint(11, 16)
    if seed % 3 == 0:
        return signal.firwin(rng.choice([9, 41, 301]), edge), np.ones(1), bits, 300 * edge
    design = signal.butter(rng.randint(1, 4), edge) if seed % 2 else signal.cheby1(rng.randint(2, 4), 1, edge)
    return *design, bits, 500 * edge


def test_a_long_multiplication_is_a_convolution():
    rng = random.Random(0)
    for _ in range(200):
        p, q = (
            [rng.randint(-(2**k), 2**k) for _ in range(rng.randint(1, 9))]
            for k in rng.choices(range(70), k=2)
        )
        assert convolved(p, q) == times(p, q)


@pytest.mark.parametrize("seed", range(12))
def test_the_change_of_gain_and_phase_agrees_with_a_dense_grid(seed):
    num, den, bits, top = random_filter(seed)
    grid = np.linspace(0, top, 20001)
    ideal = signal.freqz(num, den, grid, fs=1000)[1]
    change = signal.freqz(quantized(num, bits), quantized(den, bits), grid, fs=1000)[1] / ideal
    gain, phase = np.abs(20 * np.log10(np.abs(change))).max(), np.abs(np.angle(change, deg=True)).max()
    text = filter_script(num, den, bits) + f"band = [0 {top}];"
    found = check(text, "frequency-response").numbers
    assert gain <= found["proved"] <= 1.01 * gain and found["reached"] <= 1.001 * gain
    assert phase - 1e-9 <= found["phase_proved"] <= 1.01 * phase + 1e-6
    engine = "smt" if len(num) <= 3 else "auto"
    for factor, verdict in ((0.999, Verdict.VIOLATED), (1.001, Verdict.HOLDS)):
        result = check(text, "frequency-response", engine=engine, magnitude_limit=float(gain * factor))
        assert result.verdict is verdict and result.replayed == (verdict is Verdict.VIOLATED)
        if phase > 1e-6:
            assert check(text, "frequency-response", phase_limit=float(phase * factor)).verdict is verdict


@pytest.mark.parametrize("seed", range(6))
def test_a_mask_agrees_with_a_dense_grid(seed):
    num, den, bits, top = random_filter(seed)

    def gains(low, high):
        found = signal.freqz(
            quantized(num, bits), quantized(den, bits), np.linspace(low, high, 40001), fs=1000
        )[1]
        return 20 * np.log10(np.abs(found) + 1e-30)

    least, most = gains(0, top).min(), gains(400, 500).max()
    for slack_below, slack_above in ((0.01, 0.01), (-0.01, 0.01), (0.01, -0.01)):
        mask = f"[0 {top} {least - slack_below} Inf; 400 500 -Inf {most + slack_above}]"
        result = check(filter_script(num, den, bits), "frequency-response", magnitude_mask=mask)
        assert result.verdict is (Verdict.HOLDS if min(slack_below, slack_above) > 0 else Verdict.VIOLATED)


def test_a_peak_between_the_points_of_any_grid_is_found(tmp_path):
    # The pole is a hundred times nearer to the circle than the zero is, so the peak is 40 dB and 1e-7 wide.
    text = """fs = 1000; r = 1 - 1e-7; q = 1 - 1e-9; c = 0.3;
    num = [1 -2*r*c r^2]; den = [1 -2*q*c q^2]; int_bits = 3; frac_bits = 55;
    magnitude_mask = [0 500 -Inf 39];"""
    result = check(text, "frequency-response", out=tmp_path)
    assert result.verdict is Verdict.VIOLATED and result.numbers["reached"] == pytest.approx(40, abs=0.05)
    assert bmc.replay(result.saved).reproduced
    assert not bmc.replay(result.saved, settings={"magnitude_mask": "[0 500 -Inf 41]"}).reproduced


def test_a_gain_that_only_touches_its_mask_passes():
    text = filter_script([0.25] * 4, [1], 8) + "magnitude_mask = [0 500 -Inf 0];"
    assert check(text, "frequency-response").verdict is Verdict.HOLDS


def test_a_filter_that_quantization_makes_unstable_has_no_response():
    text = filter_script([1], [1, -0.999], 4) + "band = [300 500]; magnitude_limit = 1;"
    result = check(text, "frequency-response")
    assert result.verdict is Verdict.VIOLATED and "not stable" in result.summary


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("band = [0 10]; magnitude_limit = 1;", "sample time"),
        ("Ts = 0.01; band = [0 60]; magnitude_limit = 1;", "half the sample rate, 50 Hz"),
        ("Ts = 0.01; fs = 50; magnitude_limit = 1;", "clear one"),
        ("Ts = 0.01; magnitude_mask = [0 10 3 -3];", "in order"),
        ("phase_limit = 90;", "less than 90"),
        ("gain_margin_limit = 6;", "needs a loop"),
    ],
)
def test_bad_settings_are_refused(extra, message):
    with pytest.raises(bmc.InputError, match=message) as refusal:
        bmc.check(bmc.Source.of("m.m", f"num = 0.3; den = [1 -0.7]; int_bits = 2; frac_bits = 8;\n{extra}"))
    assert refusal.value.line == 2


@pytest.mark.parametrize("seed", range(10))
def test_margins_agree_with_python_control(seed):
    rng = random.Random(seed)
    poles = [rng.uniform(0.2, 0.7) for _ in range(rng.randint(2, 3))]
    den, gain = np.poly(poles), float(np.prod([1 - pole for pole in poles]))
    kp, ki = rng.randint(8, 40) / 64, rng.randint(1, 6) / 64
    text = f"""plant = tf({gain!r}, {row(den)}, 0.01); controller = tf([{kp + ki} {-kp}], [1 -1], 0.01);
    int_bits = 4; frac_bits = 12;"""
    loop = control.tf([gain], den, 0.01) * control.tf([kp + ki, -kp], [1, -1], 0.01)
    response = loop(np.exp(1j * np.geomspace(1e-4, 3.14, 20000)))
    data = control.frd(response, np.geomspace(1e-4, 3.14, 20000))
    factor, degrees, *_ = control.stability_margins(data)
    for name, expected in (("gain", 20 * np.log10(factor)), ("phase", degrees)):
        found = check(text, f"{name}-margin").numbers
        assert found["proved"] <= found["reached"] == pytest.approx(expected, rel=1e-4)
        for scale, verdict in ((0.999, Verdict.HOLDS), (1.001, Verdict.VIOLATED)):
            limit = {f"{name}_margin_limit": float(expected * scale)}
            assert check(text, f"{name}-margin", engine="auto" if seed else "smt", **limit).verdict is verdict


def test_an_unstable_plant_has_a_margin_downwards():
    # The pole is at 2 - 1.25 k, so the loop is stable for gains from 0.8 to 2.4.
    text = "A = 2; B = 1; C = 1; D = 0; K = 1.25; int_bits = 4; frac_bits = 8; gain_margin_limit = 6;"
    result = bmc.check(bmc.Source.of("m.m", text), closed_loop=True).result("gain-margin")
    assert result.verdict is Verdict.VIOLATED and "less gain" in result.summary
    assert result.numbers["reached"] == pytest.approx(-20 * np.log10(0.8), rel=1e-5)


@pytest.mark.parametrize(
    ("rounding", "accumulator"), [("floor", "wide"), ("floor", "guarded"), ("nearest", "guarded")]
)
def test_noise_and_bias_agree_with_a_long_simulation(rounding, accumulator):
    b, a = ([round(value * 4096) for value in p] for p in signal.butter(2, 0.15))

    def rounded(total):
        return total >> 12 if rounding == "floor" else (abs(total) + 2048 >> 12) * (1 if total > 0 else -1)

    rng = random.Random(1)
    inputs, outputs = [0, 0, *(rng.randint(-4096, 4096) for _ in range(60000))], [0, 0]
    for k in range(2, len(inputs)):
        products = [*(b[i] * inputs[k - i] for i in range(3)), *(-a[i] * outputs[k - i] for i in (1, 2))]
        outputs.append(rounded(sum(products)) if accumulator == "wide" else sum(map(rounded, products)))
    errors = (np.array(outputs) - signal.lfilter(b, a, np.array(inputs, float))) / 4096
    text = filter_script(np.array(b) / 4096, np.array(a) / 4096, 12)
    result = check(text, "noise", rounding=rounding, accumulator=accumulator)
    assert result.scope is bmc.Scope.STATISTICAL and "estimated" in result.summary
    assert result.numbers["estimate"] == pytest.approx(errors.std(), rel=0.05)
    assert result.numbers["bias_estimate"] == pytest.approx(errors.mean(), rel=0.02, abs=5e-5)


@pytest.mark.parametrize(
    "formats", ["formats.u1 = [2 14];", "formats.y1 = [6 10];", "number_type = 'float32';"]
)
def test_gains_are_between_real_values_whatever_the_formats(formats):
    text = "Ts = 0.001; num = 0.25; den = [1 -0.5];" + formats
    text += "int_bits = 4; frac_bits = 12;" * ("float" not in formats)
    inside = check(text, "frequency-response", magnitude_mask="[0 1 -6.1 -6]")
    assert inside.verdict is Verdict.HOLDS and inside.certified
    outside = check(text, "frequency-response", magnitude_mask="[0 1 -5.9 20]")
    assert outside.verdict is Verdict.VIOLATED


def test_the_noise_of_float32_agrees_with_a_long_simulation():
    b, a = (np.float32(p) for p in signal.butter(2, 0.15))
    u = np.float32([0, 0, *np.random.default_rng(1).uniform(-1, 1, 20000)])
    y = np.zeros_like(u)
    for k in range(2, len(u)):
        y[k] = b[0] * u[k] + b[1] * u[k - 1] + b[2] * u[k - 2] - a[1] * y[k - 1] - a[2] * y[k - 2]
    errors = y - signal.lfilter(*map(np.float64, (b, a, u)))
    result = check(f"Ts = 0.001; num = {row(b)}; den = {row(a)}; number_type = 'float32';", "noise")
    assert result.numbers["estimate"] == pytest.approx(errors.std(), rel=0.25)


def test_a_certificate_for_a_mask_is_refused_under_a_tighter_one(tmp_path):
    model = bmc.Source.of("m.m", "Ts = 0.001; num = 0.25; den = [1 -0.5]; int_bits = 4; frac_bits = 12;")
    path, settings = tmp_path / "proof.json", {"magnitude_mask": "[0 500 -20 -6]"}
    bmc.check(model, properties=["frequency-response"], settings=settings, certificate=path)
    assert bmc.replay(path).status is bmc.Status.OK
    assert bmc.replay(path, settings={"magnitude_mask": "[0 500 -20 -7]"}).status is bmc.Status.UNKNOWN
