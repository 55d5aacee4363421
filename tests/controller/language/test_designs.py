"""The design functions against SciPy, python-control and the examples in MATLAB's manual."""

import control
import numpy as np
import pytest
from scipy import signal

from bmc.controller.language.matlab.script import evaluate_script
from bmc.controller.language.matlab.values import Unknown
from bmc.source import Source

BANDS = [(0.2, "low"), (0.7, "high"), ([0.2, 0.5], "bandpass"), ([0.3, 0.4], "stop")]


def results(text, names="x"):
    variables = evaluate_script(Source.of("x.m", text), {}).variables
    found = [variables[name].value for name in names.split()]
    assert not any(isinstance(value, Unknown) for value in found), found
    arrays = [np.real_if_close(np.array(value.rows, complex)).squeeze() for value in found]
    return arrays if len(arrays) > 1 else arrays[0]


def assert_close(found, expected, tolerance=1e-10):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 100)


@pytest.mark.parametrize("analog", [False, True])
@pytest.mark.parametrize(("edges", "kind"), BANDS)
@pytest.mark.parametrize(
    ("name", "decibels"), [("butter", ()), ("cheby1", (1,)), ("cheby2", (40,)), ("ellip", (1, 40))]
)
def test_the_classical_filters(name, decibels, edges, kind, analog):
    for order in (1, 2, 5, 6):
        arguments = ", ".join(map(repr, (order, *decibels, edges, kind, *"s" * analog)))
        b, a = getattr(signal, name)(order, *decibels, edges, kind, analog)
        assert_close(
            results(f"[b, a] = {name}({arguments});", "b a"), [np.pad(b, (len(a) - len(b), 0)), a], 1e-9
        )


@pytest.mark.parametrize(("passed", "stopped"), [(2, 3), (6, 4), ([3, 5], [1, 6]), ([1, 8], [3, 4])])
def test_an_analog_cheb2ord_meets_the_pass_band_exactly(passed, stopped):
    order, cut = results(f"[n, w] = cheb2ord({passed}, {stopped}, 1, 40, 's');", "n w")
    expected = signal.cheb2ord(passed, stopped, 1, 40, analog=True)
    assert order == expected[0]
    assert_close(cut, np.sort(np.atleast_1d(expected[1])), 1e-3 if passed == [1, 8] else 1e-10)


@pytest.mark.parametrize(
    ("name", "decibels"), [("butter", ""), ("cheby1", "1,"), ("cheby2", "40,"), ("ellip", "1, 40,")]
)
def test_a_band_stop_filter_of_the_estimated_order_meets_its_demands(name, decibels):
    estimate = {"butter": "butt", "cheby1": "cheb1", "cheby2": "cheb2"}.get(name, name)
    text = f"[n, w] = {estimate}ord([.2 .8], [.4 .6], 1, 40); [b, a] = {name}(n, {decibels} w, 'stop');"
    order, b, a = results(text, "n b a")
    assert order == getattr(signal, f"{estimate}ord")([0.2, 0.8], [0.4, 0.6], 1, 40)[0]
    loss = -20 * np.log10(abs(signal.freqz(b, a, [0.2, 0.8, 0.4, 0.6], fs=2)[1]))
    assert max(loss[:2]) < 1 + 1e-6 and min(loss[2:]) > 40 - 1e-6


def test_a_prototype_may_go_through_state_space():
    text = """[z, p, k] = cheb1ap(3, 1); [A, B, C, D] = zp2ss(z, p, k); u = 4 * tan(pi * [0.1 0.2]);
    [A, B, C, D] = lp2bp(A, B, C, D, sqrt(prod(u)), diff(u)); [A, B, C, D] = bilinear(A, B, C, D, 2);
    [b, a] = ss2tf(A, B, C, D);"""
    assert_close(results(text, "b a"), signal.cheby1(3, 1, [0.2, 0.4], "band"), 1e-8)


@pytest.mark.parametrize("order", [10, 11])
def test_firls_has_the_least_squared_error(order):
    found = results(f"x = firls({order}, [0 .4 .6 1], [1 .5 0 0], [1 4]);")
    grid = (np.arange(4000) + 0.5) / 10000
    waves = np.cos(np.pi * np.outer(np.concatenate([grid, grid + 0.6]), np.arange(order + 1) - order / 2))
    waves[4000:] *= 2
    assert_close(found, np.linalg.lstsq(waves, np.concatenate([1 - grid * 1.25, 0 * grid]))[0], 1e-5)


def test_impinvar_gives_as_many_coefficients_as_matlab():
    """`tf(b, a, Ts)` would otherwise have one more delay."""
    pole = np.exp(-0.5)
    assert_close(results("[b, a] = impinvar([0 1], [1 1], 2);", "b a"), [[0.5, 0], [1, -pole]])
    assert_close(results("[b, a] = impinvar([2 4], [2 2], 2);", "b a"), [[2, -pole], [2, -2 * pole]])


@pytest.mark.parametrize(("passed", "stopped"), [(0.2, 0.3), (0.6, 0.4), ([0.3, 0.5], [0.1, 0.6])])
def test_buttord_meets_the_stop_band_exactly(passed, stopped):
    order, cut = results(f"[n, w] = buttord({passed}, {stopped}, 1, 40);", "n w")
    assert order == signal.buttord(passed, stopped, 1, 40)[0]
    sections = signal.butter(
        int(order), cut, "band" if cut.ndim else "low" if passed < stopped else "high", output="sos"
    )
    assert_close(max(abs(signal.sosfreqz(sections, np.atleast_1d(stopped), fs=2)[1])), 0.01)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("fir1(40, [0.1 0.2 0.6 0.8])", signal.firwin(41, [0.1, 0.2, 0.6, 0.8], pass_zero=False)),
        ("fir1(40, [0.1 0.2 0.6], 'DC-1')", signal.firwin(41, [0.1, 0.2, 0.6])),
        ("fir1(39, [0.1 0.2 0.6], 'DC-0')", signal.firwin(41, [0.1, 0.2, 0.6], pass_zero=False)),
        ("fir1(19, 0.4, 'high')", signal.firwin(21, 0.4, pass_zero=False)),
        ("fir1(20, [0.2 0.4], 'stop', hann(21))", signal.firwin(21, [0.2, 0.4], window="hann")),
        ("fir1(9, 0.3, kaiser(10, 3), 'noscale')", signal.firwin(10, 0.3, window=("kaiser", 3), scale=False)),
        (
            "firpm(30, [0 .3 .4 1], [1 1 0 0], [1 5])",
            signal.remez(31, [0, 0.3, 0.4, 1], [1, 0], weight=[1, 5], fs=2),
        ),
        ("firpm(29, [0 .3 .4 1], [0 0 1 1])", signal.remez(31, [0, 0.3, 0.4, 1], [0, 1], fs=2)),
        ("firls(20, [0 .3 .4 1], [1 1 0 0])", signal.firls(21, [0, 0.3, 0.4, 1], [1, 1, 0, 0])),
        ("hanning(3)", [0.5, 1, 0.5]),
        ("triang(4)", signal.windows.triang(4)),
        ("triang(5)", signal.windows.triang(5)),
        ("chebwin(9, 60)", signal.windows.chebwin(9, 60)),
        ("lp2bp(1, [1 2 1], 3, 2)", signal.lp2bp(1, [1, 2, 1], 3, 2)[0]),
        ("impinvar([1 2], [1 3 9], 5)", signal.cont2discrete(([1, 2], [1, 3, 9]), 0.2, "impulse")[0][0, :2]),
        ("tfdata(c2d(tf(100, [1 0]), 0.01, 'matched'), 'v')", [0, np.expm1(1e-3) * 1e3]),
        ("tfdata(pid(5, 2.4, 'Ts', 0.1, 'IFormula', 'Trapezoidal'), 'v')", [5.12, -4.88]),
        (
            "tfdata(c2d(tf(1, [1 2]), 0.1, 'imp'), 'v')",
            signal.cont2discrete((1, [1, 2]), 0.1, "impulse")[0][0],
        ),
        ("bilinear(1, [1 3], 0.5)", signal.bilinear(1, [1, 3], 0.5)[0]),
        ("polyder([0 0 1 2 3])", [2, 2]),
        ("logspace(0, pi, 2)", [1, np.pi]),
        ("[mod(0.3, 0.1), size(1:0.3/0.1, 2)]", [0, 2]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_call(call, expected):
    assert_close(results(f"x = {call};"), expected)


def test_estimates_of_the_order():
    """The first two are the manual's examples, and the third is SciPy's."""
    order, weights = results(
        "[n, f, a, w] = firpmord([500 600], [1 0], [(10^(3/20) - 1)/(10^(3/20) + 1), 0.01], 2000);", "n w"
    )
    assert order == 22
    assert_close(weights, [1, 17.0997], 1e-5)
    order, cut, beta = results("[n, w, beta] = kaiserord([1000 1500], [1 0], [0.05 0.01], 8000);", "n w beta")
    assert (order + 1, cut) == (signal.kaiserord(40, 0.125)[0], 0.3125)
    assert_close(beta, signal.kaiser_beta(40))
    taps = results("c = kaiserord([1000 1500], [1 0], [0.05 0.01], 8000, 'cell'); x = fir1(c{:});")
    assert_close(taps, signal.firwin(37, 0.3125, window=("kaiser", beta), scale=False))


def test_an_odd_order_begins_with_a_section_of_first_order():
    """The manual's example for zp2sos."""
    sections = [
        [0.0013, 0.0013, 0, 1, -0.5095, 0],
        [1, 2, 1, 1, -1.0966, 0.3554],
        [1, 2, 1, 1, -1.3693, 0.6926],
    ]
    np.testing.assert_allclose(
        results("[z, p, k] = butter(5, 0.2); x = zp2sos(z, p, k);"), sections, atol=5e-5
    )


@pytest.mark.parametrize("order", [3, 4, 7])
def test_sections_of_elliptic_filters(order):
    expected = signal.zpk2sos(*signal.ellip(order, 1, 40, 0.3, output="zpk"), pairing="keep_odd")
    assert_close(results(f"[b, a] = ellip({order}, 1, 40, 0.3); x = tf2sos(b, a);"), expected, 1e-7)


def test_real_poles_come_before_complex_ones():
    found = results("x = zp2sos([], [0.9 0.8 0.1i -0.1i], 1);")
    assert_close(found, [[0, 0, 1, 1, -1.7, 0.72], [0, 0, 1, 1, 0, 0.01]])


A, B, C = np.array([[0.9, 0.2], [0, 0.7]]), np.array([[0.1], [1]]), np.array([[1, 0.5]])
PLANT = "A = [0.9 0.2; 0 0.7]; B = [0.1; 1]; C = [1 0.5]; K = [0.3 0.4];"


@pytest.mark.parametrize("period", [0, 0.1])
def test_kalman_gains(period):
    ours = results(f"{PLANT} [~, L, P] = kalman(ss(A, [B B], C, 0, {period}), 2, 3);", "L P")
    gain, covariance, _ = (control.dlqe if period else control.lqe)(A, B, C, 2, 3)
    assert_close(ours[0], gain.ravel())
    assert_close(ours[1], covariance)


def test_kalman_with_noise_on_the_output_and_a_cross_covariance():
    """The manual's formula: with w on y too, the covariances are R + 2 H N + H Q H' and G (Q H' + N)."""
    p = control.dare(A.T, C.T, 2 * B @ B.T, [[3 + 0.5 + 0.5]], 1.5 * B, np.eye(2))[0]
    assert_close(results(f"{PLANT} [~, ~, x] = kalman(ss(A, [B B], C, [0 0.5], 1), 2, 3, 0.5);"), p)


@pytest.mark.parametrize("kind", ["current", "delayed"])
def test_lqgreg_feeds_back_the_estimate(kind):
    text = f"""{PLANT} [filt, L, P, M] = kalman(ss(A, [B B], C, 0, 1), 2, 3, 0, '{kind}');
        [a, b, c, d] = ssdata(lqgreg(filt, K));"""
    a, b, c, d, gain, update = results(text, "a b c d L M")
    ours, estimate = np.zeros(2), np.zeros(2)
    for y in np.random.default_rng(0).normal(size=20):
        surprise = y - (C @ estimate)[0]
        u = -np.array([0.3, 0.4]) @ (estimate + update * surprise * (kind == "current"))
        assert_close(c @ ours + d * y, u)
        ours, estimate = a @ ours + b * y, A @ estimate + B.ravel() * u + gain * surprise


@pytest.mark.parametrize(
    "call",
    ["place(eye(2), eye(2), [0.1 0.2])", "[1 1; 1 1; 1 1] \\ [1; 2; 3]"],
)
def test_what_each_tool_answers_differently_is_unknown(call):
    assert isinstance(evaluate_script(Source.of("x.m", f"x = {call};"), {}).variables["x"].value, Unknown)
