"""Files as people write them: what is read, what is chosen, and what is refused."""

import io
import sys
from fractions import Fraction as F

import control
import numpy as np
import pytest
import scipy.io
import scipy.signal

import bmc
from bmc.controller.language.from_python import source_of
from bmc.errors import InputError
from encoders.controller import convert
from encoders.controller.design import StateSpace, TransferFunction
from tests.controller.support import FORMAT, load

PLAIN = "A = [0.5 0.1; 0 -0.25];\nB = [1; 0.5];\nC = [1 -2];\nD = 0;" + FORMAT
SYSTEM = StateSpace(((F(1, 2), F(1, 10)), (0, F(-1, 4))), ((1,), (F(1, 2),)), ((1, -2),), ((0,),))
PUBLISHED = (
    "implementation <4,12>\nstates = 2;\ninputs = 1;\noutputs = 1;\nA = [0.5,0.1;0.0,-0.25]\nB = [1;0.5]\n"
)
PUBLISHED += "C = [1.0;-2.0]\nD = [0;0]\ninputs = [1.0]\n"
STRUCTS = """#include <dsverifier.h>
#define BITS 12
/* b over a */ digital_system ds = { .b = { 0.1f, -2e-1 }, .b_size = 2, .a = { 1, -.5, },
  .a_size = 2 }; // done
implementation impl = { .int_bits = 4, .frac_bits = BITS, .min = -0.5, .max = 2, .max_error = 0.01 };
"""
FUNCTION = TransferFunction((F(1, 10), F(-1, 5)), (1, F(-1, 2)))


def refusal(text, name="model.m", **options):
    with pytest.raises(InputError) as caught:
        load(text, name, **options).datapath()
    return caught.value


def function_of(text, **options):
    return convert.normalized(convert.transfer_function(load(text + FORMAT, **options).design.system))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\N{BYTE ORDER MARK}" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{MINUS SIGN}"),
        PLAIN.replace("; 0", " % it's a row [\n\t0").replace("0.1", "... more\n % 0.2\n 1e-1"),
        ("% f\xfcr\n" + PLAIN).encode("latin-1"),
        "clear; clc, close all\nhold on; figure(1); disp('100% ; done')\n"
        + PLAIN
        + "plot(undefined, 'r--')\nA",
        "num = 1; den = 1; clear num d*\n" + PLAIN + "return\nA = 0;",
        PLAIN + "[y, t] = step(ss(A, B, C, D, 1)); peak = max(y(2:end)) * 2; label = ['a' num2str(peak)];",
        PLAIN + "if ~isstable(A), note = 1; end; for k = 1:numel(step(A)), if k, break, end, end",
        "if exist('OCTAVE_VERSION', 'builtin'), pkg load control; end\n" + PLAIN,
        PLAIN + "if ~exist('A', 'var'), A = 0; end",
        PLAIN + "inputs = {'u'}; states = {'x' 'v'}; G = ss(A, B, C, D, 1, 'InputName', inputs);",
        PLAIN + "try, pkg load control, catch problem, A = 0; end\nsubplot 211, n = 0; n++;",
        PLAIN + "y = zeros(2, 1e5); for k = 2:1e5, y(:, k) = A * y(:, k - 1) + B; end; plot(y')",
        PLAIN + "A = A - 500; for k = 1:500, A = A + 1; end",
        PLAIN + "q = int16(A * 2^14); P = zeros(2, 2, 9); P(:, :, 1) = A; c = 'rgb'; d = c(2);",
        PLAIN
        + "A = same(A);\nfunction [x, B] = same(x, int_bits)\nB = 0; if nargin < 2, return, end, x = 0;",
        "function design\n" + PLAIN + "\nfunction unused\nA = 0;",
        PUBLISHED,
        "".join(reversed(PUBLISHED.splitlines(keepends=True))),
    ],
)
def test_ways_of_writing_one_system(text):
    assert load(text).design == load(PLAIN).design
    assert load(text).design.system == SYSTEM


def test_arithmetic_on_literals_stays_exact():
    assert function_of("num = [1/3, 0.1 + 0.2, sqrt(0.25), 10^-3]; den = 1;").num == (
        F(1, 3),
        F(3, 10),
        F(1, 2),
        F(1, 1000),
    )
    assert function_of("controller = c2d(tf(1, [1 0]), 0.1, 'tustin');") == TransferFunction(
        (F(1, 20),) * 2, (1, -1)
    )
    assert function_of("controller = c2d(tf(1, [1 0 0]), 0.1);").den == (1, -2, 1)


@pytest.mark.parametrize(
    ("text", "num", "den"),
    [
        ("controller = tf(1, [1 -0.5], 0.1);", [0, 1], [1, -0.5]),
        ("controller = tf(1, [1 -0.5], 0.1, 'Variable', 'z^-1');", [1], [1, -0.5]),
        ("controller = pid(1, 2, 0, 0, 0.25);", [1, -0.5], [1, -1]),
        ("controller = pid(1, 2, 0, 0, 0.25, 'IFormula', 'Trapezoidal');", [1.25, -0.75], [1, -1]),
        ("controller = pid(1, 0, 1, 0, 0.25, 'DFormula', 'BackwardEuler');", [5, -4], [1]),
        ("controller = pid(0, 0, 1, 0.5, 0.25);", [2, -2], [1, -0.5]),
        ("controller = pidstd(2, 1, 0, Inf, 0.25);", [2, -1.5], [1, -1]),
        ("[b, a] = bilinear(1, [1 4], 2);", [0.125, 0.125], [1]),
        ("[b, a] = iirnotch(0.5, 0.5);", [0.5, 0, 0.5], [1]),
        ("b = fir1(2, 0.5); a = 1;", [0.0462215, 0.907557, 0.0462215], [1]),
        ("h = fir1(2, 0.5, [1 0 1]);", [0.5, 0, 0.5], [1]),
        ("[S, G] = zp2sos(-1, 0.5, 0.25);", [0.25, 0.25], [1, -0.5]),
        ("x0 = [1 2]; y = 2 * x0; b = [1 1]; a = [1 0.5];", [1, 1], [1, 0.5]),
        ("controller = reg(ss(2, 1, 1, 0, 1), 0.5, 1);", [0, -0.5], [1, -0.5]),
        ("sos = tf2sos([0 0 2 1], [1 0.5 0.25 0.125]);", [0, 0, 2, 1], [1, 0.5, 0.25, 0.125]),
        ("[num, den] = c2dm(2, [1 0], 0.25, 'tustin');", [0.25, 0.25], [1, -1]),
        ("[A, B, C, D] = c2dm(0, 2, 1, 0, 0.25);", [0, 0.5], [1, -1]),
        ("[A, B] = c2d(0, 2, 0.25); C = 1; D = 0;", [0, 0.5], [1, -1]),
        ("controller = c2d(tf(1, [1 0]), 1, c2dOptions('Method', 'tustin'));", [0.5, 0.5], [1, -1]),
    ],
)
def test_functions_that_octave_lacks_or_defines_otherwise(text, num, den):
    found = function_of(text)
    for ours, expected in ((found.num, num), (found.den, den)):
        assert np.trim_zeros(np.array(ours, float).round(7), "b").tolist() == expected


DISCRETE = "tf([0.1 -0.2], [1 -0.5], 1)"


@pytest.mark.parametrize(
    ("text", "system"),
    [
        (f"{PLAIN} other = tf(1, [1 0], 1); controller = {DISCRETE};", None),
        (
            "num = [0.1 -0.2]; den = [1 -0.5]; H = tf(num, den, 1); step(feedback(H, 1))",
            None,
        ),
        (f"z = tf('z', 1); G = tf(1, [1 1]); H = {DISCRETE}; same = H;", None),
        (f"num = 1; den = [1 2]; G = c2d(tf(num, den), 1); clear G; H = {DISCRETE};", None),
        (f"[num, den] = tfdata(tf(1, [1 2]), 'v'); H = {DISCRETE};", None),
        (f"num = [0 1]; den = [1 0.5]; plant = tf(num, den, 1); H = {DISCRETE};", None),
        (f"G = tf(1, [1 0], 1); H = {DISCRETE};", "H"),
        (f"{PLAIN} top = [0.1 -0.2]; bottom = [1 -0.5];", "top,bottom"),
        ("sos = [1 -2 0 1 -0.5 0]; g = 0.1;", "sos,g"),
    ],
)
def test_which_system_is_checked(text, system):
    assert function_of(text, system=system) == FUNCTION


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("A = [1 2; 3];", 1, "row 2 has 1 columns"),
        (PLAIN + "B = [1; 2; 3];", 6, "B is 3x1, but A is 2x2"),
        (PLAIN + "D = [1 2];", 6, "D is 1x2"),
        (PUBLISHED.replace("states = 2", "states = 3"), 5, "A is 2x2, but states = 3"),
        (PLAIN + "A = conve(1, 2);", 6, "unknown function 'conve'; did you mean conv"),
        (PLAIN + "parameters", 6, "nor a script in this file's folder"),
        (PLAIN + "load gains.mat", 6, "gains.mat is not a .mat file or a small table in"),
        ("global A\n" + PLAIN + "tune(1);", 1, "global variables are not followed"),
        (PLAIN + "A = f(1);\nfunction y = f(x), z = x; end", 6, "f does not set its result y"),
        (PLAIN + "A = f(1);\nfunction y = f(x), y = A; end", 7, "unknown variable or function 'A'"),
        (PLAIN + "f(1);\nfunction f(x), f(x), end", 7, "nested"),
        (PLAIN + "try, A = unheard(1); catch, A = 0; end", 6, "unknown function 'unheard'"),
        (PLAIN + "for k = 1:1000, eval('A = 0'), end", 6, "'eval' is not supported"),
        (PLAIN + "if rand > 0.5, load gains, end", 6, "the result of rand"),
        (PLAIN + "A = double(int16(A * 9)) / 9;", 6, "the result of int16"),
        ("G = tf(1, [1 0], 1); H = rand * G;" + FORMAT, None, "--system G or --system H"),
        ("G = tf(1, [1 0], 1); H = c2d(tf(rand, [1 1]), 1);" + FORMAT, None, "--system G or --system H"),
        ("G = tf(1, [1 0], 1); for k = 1:500, H = k * G; end" + FORMAT, None, "--system G or --system H"),
        ("[~, phase] = bode(tf(1, [1 3 3 1]), 9); num = phase; den = 1;" + FORMAT, 1, "this phase from bode"),
        (PLAIN + "S = ss(A, B, C, D, 1); set(S, 'a', 0)", 6, "'set'"),
        (PLAIN + "\nA = A * max(step(ss(A, B, C, D, 1)));", 7, "the result of step"),
        (PLAIN + "if rand > 0.5, A = 0; end", 6, "the result of rand"),
        (PLAIN + "while rand > 0.5 && 1, return, end, A = 0;", 6, "the result of rand"),
        (PLAIN + "K = lqr(A, B, eye(2), 1);", 1, "discretize it: controller = c2d(ss(A, B, C, D), Ts)"),
        ("G = tf(1, [1 1]);" + FORMAT, 1, "G is a continuous-time system; discretize it"),
        ("[num, den] = butter(2, 10, 's');" + FORMAT, 1, "continuous-time"),
        (PLAIN + "plant = tf(1, [1 1]);", 6, "--set Ts=VALUE"),
        ("controller = tf(1, [1 0], 1);\nplant = tf(1, [1 0], 2);" + FORMAT, 2, "sampled every 2 s"),
        ("controller = pid(1, 1, 1, 0, 0.1);" + FORMAT, 1, "more zeros than poles"),
        ("controller = tf(1, [1 1], 1, 'InputDelay', 2);", 1, "'InputDelay' is not supported"),
        ("[b, a] = butter(2, 50);", 1, "fractions of half the sample rate"),
        (PLAIN + "num = 1; den = 1;", None, "A,B,C,D or --system num,den"),
        ("G = tf(1, [1 0], 1); H = G * G;" + FORMAT, None, "--system G or --system H"),
        ("num = 1; den = [1 0.5]; H = tf(num, den, 1);" + FORMAT, None, "num,den or --system H"),
        (PLAIN + "euler = ss(eye(2) + A/9, B/9, C, D, 1/9);", None, "A,B,C,D or --system euler"),
        ("sos = [1 0 0 1 0 0];\ng = 2;" + FORMAT, 2, "--system sos,g"),
        ("[sos, g] = tf2sos(2, [1 0.5]);\ng = g / 4;" + FORMAT, 2, "--system sos,g"),
        ("[sos, k] = tf2sos(2, [1 0.5]);\nsos = round(sos * 8) / 8;" + FORMAT, 1, "--system sos,k"),
        (PLAIN + "rounding_mode = 'floor';", 6, "did you mean rounding"),
        (PLAIN.replace("D = 0", ""), 3, "A B C must come with D"),
        ("", None, "no system"),
        (PLAIN.replace("int_bits = 4;", ""), None, "int_bits is required"),
        (PLAIN + "int_bits = 0;", 6, "includes the sign"),
        (PLAIN + "frac_bits = 61;", 6, "at most 64"),
        (PLAIN + "frac_bits = 2.5;", 6, "whole number"),
        (PLAIN + "rounding = 'flor';", 6, "did you mean floor"),
        (PLAIN + "roundng = 'floor';", 6, "did you mean rounding"),
        (PLAIN + "Error_Limit = 1;", 6, "did you mean error_limit"),
        (PLAIN + "preset = 'cmsis-q15';", 5, "fixes the arithmetic"),
        (PLAIN + "input_range = [1 -1];", 6, "lower end"),
        ("[b, a] = butter(12, 0.02); realization = 'CDFI';" + FORMAT, 1, "sections accurately"),
        (PLAIN + "x0 = [1 2 3];", 6, "x0 has 3 elements"),
        (PLAIN + "error_limit = 0,005;", 6, "decimal comma"),
        ("num = [0,5 0,25];", 1, "decimal comma"),
        (PLAIN + "A(1) = 1/0;", 6, "real and finite"),
        ("num = 1; den = [0 1];" + FORMAT, 1, "must not be zero"),
        ("A = [1 2\nB = 3;", 1, "never closed"),
        ("x = 'text;", 1, "closing quote"),
        ("x = 9^(9^9);", 1, "too large"),
        ("x = 1e999999999;", 1, "exponent"),
        ("x = zeros(1e9);", 1, "at most 1,000,000"),
        ("x = 0:1e-300:1;", 1, "at most 1,000,000"),
        ("x(1e9, 1e9) = 1;", 1, "at most 1,000,000"),
        ("x = ones(999) * ones(999);", 1, "multiplications"),
        ("x = tf('s')^1e9;", 1, "limit"),
        ("while 1, end", 1, "passes"),
        ("f = @(g) g(g); f(f)", 1, "nested"),
        ("x = " + "(" * 5000 + "1" + ")" * 5000, 1, "nested"),
        ("x = 1" + "'" * 5000, 1, "nested"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else None,
)
def test_bad_input_is_refused_with_its_line_and_cause(text, line, words):
    error = refusal(text)
    assert words in error.message
    assert (error.file, error.line) == ("model.m", line)


def test_a_setting_stands_in_for_every_assignment():
    text = (
        "gain = 1; num = gain * [1 2]; den = 1; error_limit = 2^-4;" + FORMAT + "error_limit = 2^-frac_bits;"
    )
    model = load(
        text, settings={"gain": "1/4", "frac_bits": 8, "rounding": "floor", "input_range": "[0 0.5]"}
    )
    assert (model.design.system.num, model.error_limit) == ((F(1, 4), F(1, 2)), F(1, 256))
    assert (model.design.arithmetic.rounding, model.design.input_ranges) == ("floor", ((0, F(1, 2)),))
    assert "did you mean frac_bits" in refusal(text, settings={"frac_bit": "8"}).message
    assert "--set gain" in refusal(text, settings={"gain": "[1"}).message


@pytest.mark.parametrize(
    ("lines", "expected"),
    [("inputs = [-2]", (-2, 2)), ("inputs = [3, 1]", (1, 3)), ("range [0,1]\ninputs = [3]", (0, 1))],
)
def test_dsverifier_input_ranges(lines, expected):
    assert load(PUBLISHED + lines, "model.ss").design.input_ranges == (expected,)


def test_a_plain_file_needs_neither_numpy_nor_scipy(monkeypatch):
    for name in ("numpy", "scipy"):
        monkeypatch.setitem(sys.modules, name, None)
    assert load(PLAIN + "x0 = zeros(2, 1); A = inv(inv(A));").design.system == SYSTEM


def test_c_initializers():
    model = load(STRUCTS, "model.c")
    assert (model.design.system, model.design.input_ranges, model.error_limit) == (
        FUNCTION,
        ((F(-1, 2), 2),),
        F(1, 100),
    )
    assert model.design.arithmetic == load(PLAIN).design.arithmetic
    plant = "digital_system plant = {.b={0,2}, .b_size=2, .a={1,-0.5}, .a_size=2, .a_uncertainty={0,10}};"
    assert [end.den for end in load(STRUCTS + plant, "model.c").plant_bounds] == [
        (1, F(-11, 20)),
        (1, F(-9, 20)),
    ]
    matrices = """digital_system_state_space s = {.A={{.5,.1},{0,-.25}}, .B={{1},{.5}}, .C={{1,-2}},
        .nStates=2, .nInputs=1, .nOutputs=1}; implementation impl = {.int_bits=4, .frac_bits=12};"""
    assert load(matrices, "model.c").design.system == SYSTEM


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (".b_size = 2", ".b_size = 1", "stated size is 1"),
        (".b_size = 2,", "", "b_size must be given"),
        (".a_size", ".asize", "did you mean a_size"),
        ("BITS 12", "BITS 012", "octal"),
        (".max = 2", ".max = 2, .scale = 10", "not supported"),
        ("// done", "int main() {}", "unexpected 'int'"),
        ("// done", "digital_system plant = {.b={1}, .b_size=1, .a={1,2}, .a_size=2};", "ambiguous"),
    ],
)
def test_bad_c_initializers(old, new, words):
    error = refusal(STRUCTS.replace(old, new), "model.c")
    assert words in error.message
    assert error.line


def saved(**variables):
    stream = io.BytesIO()
    scipy.io.savemat(stream, variables, do_compression=True)
    return stream.getvalue()


def test_mat_files():
    data = saved(
        A=[[0.5, 0.1], [0, -0.25]],
        B=[[1], [0.5]],
        C=[1, -2],
        D=0,
        int_bits=4,
        rounding="floor",
        notes={"a": 1},
    )
    assert (
        load(data, "m.mat", settings={"frac_bits": "12"}).design == load(PLAIN + "rounding = 'floor';").design
    )
    assert "save -v7" in refusal(data[:200], "m.mat").message
    assert "save -v7" in refusal(b"# Created by Octave\n" * 20, "m.mat").message
    assert "expected a system, not a struct" in refusal(saved(controller={"a": 1}), "m.mat").message


ARRAYS = tuple(np.array(part, float) for part in (SYSTEM.a, SYSTEM.b, SYSTEM.c, SYSTEM.d))


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (ARRAYS, SYSTEM),
        (control.ss(*ARRAYS, 0.1), SYSTEM),
        (scipy.signal.dlti(*ARRAYS), SYSTEM),
        (([0.1, -0.2], np.array([1, -0.5])), FUNCTION),
        (control.tf([0.1, -0.2], [1, -0.5], True), FUNCTION),
        (scipy.signal.dlti([0.1, -0.2], [1, -0.5], dt=2), FUNCTION),
        (scipy.signal.dlti([2], [0.5], 0.1), FUNCTION),
        (control.tf([1], [1, -0.5], 1), TransferFunction((0, 1), FUNCTION.den)),
        (([3 / 2**40, F(1, 3)], [1]), TransferFunction((F(3, 2**40), F(1, 3)), (1,))),
    ],
)
def test_systems_from_python(system, expected):
    assert load(source_of(system).text + FORMAT).design.system == expected


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (control.tf(1, [1, 1]), "continuous"),
        (scipy.signal.lti(1, [1, 1]), "continuous"),
        (([np.nan], [1]), "finite"),
        ((["1); x = (2"], [1]), "finite"),
        (([[1, 2], [3]], [1]), "matrix"),
        (5, "not a model"),
    ],
)
def test_bad_systems_from_python(system, words):
    with pytest.raises(InputError, match=words):
        source_of(system)


def test_the_library_checks_an_array_of_sections():
    sections = scipy.signal.butter(4, 0.2, output="sos")
    report = bmc.check(sections, settings={"int_bits": 3, "frac_bits": 13}, properties=["stability"])
    assert report.result("stability").verdict == "holds"
