"""The system that is checked is the one meant, and a stated setting is honoured or refused."""

import re
from fractions import Fraction as F
from pathlib import Path

import pytest

import bmc
from bmc.controller.language.matlab.library import misspelt
from encoders.controller import convert
from encoders.controller.design import Cascade, TransferFunction
from tests.controller.language.test_read import PLAIN, PUBLISHED, STRUCTS, function_of, refusal
from tests.controller.support import FORMAT, load

LAG = "num = 1; den = [1 -0.5];"
CONTINUOUS = "A = [0 1; 0 -0.5]; B = [0; 1]; C = [1 0]; D = 0;"
FILTER = "[b, a] = butter(2, 0.2);"


def offered(text):
    return [
        option.strip('"') for option in re.findall(r'--system ("[^"]*"|\S+)', refusal(text + FORMAT).message)
    ]


@pytest.mark.parametrize(
    "text",
    [
        *(LAG + use for use in ("step(tf(num, den))", "bode(num, den)", "plot(lsim(num, den, u, t))")),
        *(LAG + use for use in ("freqs(num, den)", "mine(tf(num, den))", "G = tf(num, den * rand)")),
        LAG + "for k = 1:1000, y = step(tf(num, den)); end",
        CONTINUOUS + "K = place(A, B, [-2 -3]);",
        CONTINUOUS + "initial(A, B, C, D, [1 0])",
        *(
            "[b, a] = butter(2, 0.5, 's');" + change
            for change in (
                "b = b/a(1); a = a/a(1);",
                "b = -[0 b]; a = real(a(:)');",
                "a(1) = 2; b = conv(b, 2);",
            )
        ),
        "[A, B, C, D] = ssdata(ss(-1, 1, 1, 0)); A = 2 * A;",
    ],
)
def test_continuous_data_is_not_checked_as_discrete(text):
    assert "continuous-time" in refusal(text + FORMAT).message


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LAG + "step(tf(num, den, 0.1))", ["num,den", "tf(num,den,-1)"]),
        (LAG + "dstep(num, den)", ["num,den", "tf(num,den,-1)"]),
        (CONTINUOUS + "Ad = eye(2) + A/100; Bd = B/100;", ["A,B,C,D", "Ad,Bd,C,D"]),
        (CONTINUOUS + "F1 = eye(2) + A/100; H1 = B/100;", ["A,B,C,D", "F1,H1,C,D"]),
        (LAG + "Cz = c2d(pid(2, 10), 0.01, 'tustin');", ["num,den", "Cz"]),
        (LAG + "numd = [1 1]; dend = [1 -1];", ["num,den", "numd,dend"]),
        ("G = tf(1, [1 0], 1); [num, den] = tfdata(feedback(G, 1), 'v');", ["num,den", "G"]),
        ("h = round(fir1(8, 0.3) * 2^15);", ["h/32768,1"]),
        ("h = fir1(8, 0.3); g = h / 2;", ["h,1", "g,1"]),
        ("G = tf(1, [1 0], 1); loop.C = tf(2, [1 1], 1); more = {1, G * G};", ["G", "loop.C", "more{2}"]),
        (LAG + "rlocus(num, den)", ["num,den", "tf(num,den,-1)"]),
        ("num1 = 1; den1 = [1 2];", ["num1,den1"]),
        ("[z, p, k] = butter(3, 0.2);", ["zp2sos(z,p,k)"]),
        ("controller = [1 2 3 4 5 6];", ["controller,1", "controller(1:3),controller(4:6)"]),
        ("controller = ss(tf(10, [1 0.5], 1));", ["tf(controller)"]),
    ],
)
def test_each_reading_is_offered_with_an_option_that_works(text, options):
    assert offered(text) == options
    assert len({load(text + FORMAT, system=option).design.system for option in options}) == len(options)


def test_a_digital_filter_that_is_plotted_as_analog_can_still_be_chosen():
    assert offered(FILTER + "bode(tf(b, a))")[-1] == "b,a"


def test_a_plant_is_not_picked_beside_a_controller_that_is_not_computed():
    message = refusal("G = tf(1, [1 0], 1); C = pidtune(G, 'PI');" + FORMAT).message
    assert "--system C (not computed: unknown function 'pidtune')" in message


@pytest.mark.parametrize(
    ("text", "num", "den"),
    [
        ("[top, bottom] = c2dm(2, [1 0], 0.25, 'tustin');", [0.25, 0.25], [1, -1]),
        ("function D = design\nG = tf(1, [1 0], 1); D = filt(2, 1);", [2], [1]),
        ("C = 1; Phi = 0.5; Gamma = 1; H = 3; J = 1;", [1, 2.5], [1, -0.5]),
        ("numd = [1 2]; dend = [1 0.5];", [1, 2], [1, 0.5]),
        ("Ad = 0.5; Bd = 2; Cd = 1; Dd = 0;", [0, 2], [1, -0.5]),
        ("taps = [1 2 3]; y = filter(taps, 1, randn(1, 9));", [1, 2, 3], [1]),
        ("h = 4 * fir1(2, 0.5, [1 0 1]);", [2, 0, 2], [1]),
        ("controller = fir1(5, 0.5, [1 0 0 0 0 1]);", [0.5, 0, 0, 0, 0, 0.5], [1]),
        ("[p, q] = butter(1, 0.5); p = 2 * p;", [1, 1], [1]),
        ("SOS = [1 1 0 1 0.5 0]; G = [2; 3];", [6, 6], [1, 0.5]),
        ("controller = tf(2, [1 0]); sampled = c2d(controller, 1);", [0, 2], [1, -1]),
        ("N = ceil(0.14/0.02); num = [zeros(1, N) 1]; den = 1;", [0] * 8 + [1], [1]),
        ("s = {1, [1 -0.5]; 2, [1 -1.5]}; controller = filt(s{2, 1}, s{2, 2});", [2], [1, -1.5]),
        ('folder = "C:\\data\\"; num = 2; den = 1;', [2], [1]),
    ],
)
def test_the_only_system(text, num, den):
    found = function_of(text)
    for ours, expected in ((found.num, num), (found.den, den)):
        assert [round(float(x), 9) for x in ours][: len(expected)] == expected
        assert not any(round(float(x), 9) for x in ours[len(expected) :])


@pytest.mark.parametrize(
    "tail",
    [
        "help butter",
        "feedback_gain = 2;",
        "r = toolbox(b, a); report(r.x{2}, undefined); y = conv(r, b);",
        "bq = round(b * 2^14); aq = round(a * 2^14); f = fopen('x.h', 'w'); fprintf(f, '%d', bq); fclose(f);",
        "bq = floor(b * 256) / 256; aq = floor(a * 256) / 256; freqz(bq, aq)",
        "syms z; H = poly2sym(b, z) / poly2sym(a, z); pretty(H)",
        "t = 0; while t < 1e6, t = t + 1; end",
        "if rand > 0.5, return, end; disp done",
        "x = zeros(2, 2, 2); s(2).name = 'ab' + 1; y = expm(tf(1, [1 1]));",
    ],
)
def test_what_the_system_does_not_depend_on_does_no_harm(tail):
    assert load(FILTER + FORMAT + tail).design == load(FILTER + FORMAT).design


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("controller = pidtune(tf(1, [1 1], 1), 'PI');", "bmc_save.m"),
        ("k = rlocfind(G); num = k; den = 1;", "--set k=VALUE"),
        ("N = input('order'); w = input('edge'); [b, a] = butter(N, w);", "--set N=VALUE --set w=VALUE"),
        (
            "function [b, a] = f(N, w, g)\nif nargin < 3, g = 1; end\n[b, a] = butter(N, w);",
            "--set N=VALUE --set w=VALUE$",
        ),
        ("for k = 1:9, if rand > 0.5, break, end, num = k; end; den = 1;", "result of rand"),
        (
            "num = f(); den = 1;\nfunction x = f(), x = 1; if rand > 0.5, return, end, x = 2; end",
            "result of rand",
        ),
        ("controller = pid(1, 2); controller.Ts = 0.1;", "sample time of a pid"),
        ("m = [1 2] > 0; m(2) = 5; num = m; den = 1;", "a mask"),
    ],
)
def test_what_it_does_depend_on_is_refused_with_a_way_out(text, words):
    assert re.search(words, refusal(text, settings={"int_bits": 4, "frac_bits": 12}).message)


def test_arguments_and_long_loops_are_computed_when_needed():
    text = "function f(gain, pole)\nif nargin < 2, pole = 0; end\nnum = 0; den = [1 pole];"
    text += "while num < 9000, num = num + gain; end"
    assert function_of(text, settings={"gain": 1}) == convert.normalized(
        TransferFunction((F(9000),), (F(1), F(0)))
    )


def test_only_a_likely_misspelling_is_suggested():
    assert misspelt("buter", []) == "; did you mean butter?"
    assert not any(
        misspelt(name, []) for name in ("pidtune", "fir2", "d2c", "lqi", "sym", "canon", "besself")
    )


REGULATED = "plant = ss(0.5, 1, 1, 0, 0.1); R = reg(plant, -0.6, 0.5);"


@pytest.mark.parametrize(
    "tail",
    [
        "controller = R;",
        "controller = 1 * tf(R);",
        "controller = -R;",
        "controller = tf(0.3, [1 -0.6], 0.1); feedback_sign = 1;",
    ],
)
def test_a_regulator_is_for_positive_feedback(tail):
    found = function_of(REGULATED + tail)
    assert found == TransferFunction((0, F(-3, 10)), (1, F(-3, 5)))


@pytest.mark.parametrize(
    "tail",
    ["[A, B, C, D] = ssdata(R);", "controller = tf(1, [1 0], 0.1); pole(feedback(plant, controller, +1))"],
)
def test_a_doubtful_sign_is_asked_for(tail):
    assert "--set feedback_sign=1" in refusal(REGULATED + tail + FORMAT).message


def test_a_continuous_plant_is_sampled_at_the_rate_of_the_controller():
    model = load("plant = tf(2, [1 0]); C = tf(1, [1 0], 0.25);" + FORMAT, system="C")
    assert model.design.plant == TransferFunction((0, F(1, 2)), (1, -1))
    assert any("zero-order hold at 0.25 s" in fact for fact in model.facts)


def test_the_x0_of_a_plot_is_not_the_controllers():
    assert not load(PLAIN + "x0 = [1; 2]; initial(ss(A, B, C, D, 1), x0)").design.system.x0
    assert load(PLAIN + "x0 = [1; 0]; x0(2) = 2; x0").design.system.x0 == (1, 2)
    simulated = PLAIN + "x0 = [1; 2]; x = A * x0;"
    assert '--set "x0=[1; 2]"' in refusal(simulated).message
    assert load(simulated, settings={"x0": "[1; 2]"}).design.system.x0 == (1, 2)


def test_dsverifiers_names_are_honoured():
    model = load(PUBLISHED + "range = [-4,4]\nmax_error = 2^-frac_bits", "model.ss")
    assert (model.design.input_ranges, model.error_limit) == (((-4, 4),), F(1, 4096))
    assert load("#define REALIZATION DFII\n" + STRUCTS, "model.c").design.realization == "DFII"
    assert load(PLAIN + "max_error = max(abs(step(A)));").error_limit is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PLAIN + "input_range = [0 4095];", "int_bits = 13"),
        (PLAIN + "input_range = [-8.5 0];", "int_bits = 5"),
        (PLAIN + "max_error = 1; error_limit = 2;", "the two differ"),
        (PLAIN + "tol = 1; max_error = tol;", "--set error_limit=VALUE"),
        (PLAIN + "Ts = 0.01; ts = 0.001; tsr = 1; p = 2;", "--set ts=0.001 or --set Ts=0.01"),
        (PLAIN + "impl.rounding = 'floor';", "write rounding alone"),
        ("error_limit = 1; clear all\n" + PLAIN, "clears the setting error_limit"),
        (PLAIN + "feedback_sign = 1;", "needs a variable plant"),
        ("#define ROUNDING_MODE FLOOR\n" + STRUCTS, "--set rounding"),
        ("#define X_SIZE 10\n" + STRUCTS, "--bound"),
        ("#define INT_BITS 5\n" + STRUCTS, "differs from the int_bits"),
        (
            STRUCTS.replace(".a_size = 2", ".a_size = 2, .a_uncertainty = {0, 5}"),
            "only the system named plant",
        ),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(text, words):
    assert words in refusal(text, "model.c" if "#include" in text else "model.m").message


def test_a_range_may_end_just_above_the_largest_word():
    assert load(PLAIN + "input_range = [-8 8];").datapath()


def test_gains_beside_sos_go_into_the_sections():
    system = load("sos = [1 0 0 1 0 0; 1 0 0 1 0 0]; G = [2 3 5];" + FORMAT).design.system
    assert isinstance(system, Cascade)
    assert [section.num[0] for section in system.sections] == [2, 15]


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("stored/*.json")), ids=lambda path: path.stem
)
def test_a_counterexample_of_0_1_0_replays_on_the_script_as_it_was_read_then(path):
    """It wrote these, from scripts that are now refused or read otherwise. Never regenerate them."""
    assert bmc.replay(path).reproduced
