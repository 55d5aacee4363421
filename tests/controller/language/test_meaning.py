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
        *(LAG + use for use in ("[n, d] = cloop(num, den); step(n, d)", "[r, p] = residue(num, den);")),
        *(LAG + use for use in ("syms s; poly2sym(den, s)", "w = 1:9; H = 1 ./ polyval(den, 1i * w);")),
        LAG + "s = tf('s'); G = num / (den(1) * s + den(2));",
        *(CONTINUOUS + use + "G = C * inv(s * eye(2) - A) * B;" for use in ("syms s;", "s = tf('s');")),
        CONTINUOUS + "f = @(t, x) A * x + B; [t, x] = ode45(f, [0 1], [0; 0]);",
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
        (FILTER + "y = filter(b, a, x);\n[b, a] = butter(4, 0.4); y = filter(b, a, y);", ["b,a", "b@1,a@1"]),
        ("for k = 1:2, [b, a] = butter(2, k/9); x = filter(b, a, x); end", ["b,a", "b@1,a@1"]),
        (FILTER + "\ny = filter(1, [1 -1], filter(b, a, x));", ["b,a", "num@2,den@2"]),
        (FILTER + "\n[notch.b, notch.a] = butter(6, 0.01);", ["b,a", "num@2,den@2"]),
        ("for k = 1:2, [B(k, :), A(k, :)] = butter(2, k/9); end", ["num@1,den@1", "num@1.2,den@1.2"]),
        ("G = tf(1, [1 0], 1);\nstep(feedback(tf([2 -1], [1 -1], 1) * G, 1))", ["G", "ans@2"]),
        ("h = sinc((0:300)/4 - 37.5) / 4; freqz(h);\nh = 1;", ["h@1,1"]),
        (LAG + "H = tf(num, den); freqz(num, den)", ["num,den"]),
        ("w = hamming(9)'; ideal = sinc((-4:4)/4)/4; h = w .* ideal; y = conv(h, x);", ["h,1"]),
        ("h = fir1(4, 0.2); high = [0 0 1 0 0] - h; twice = conv(h, h);", ["h,1", "high,1", "twice,1"]),
        (FILTER + "b = fir1(4, 0.2);", ["b,1", "b,a"]),
        ("[den, num] = butter(2, 0.2);", ["num,den", "den,num"]),
        ("[a, b] = butter(2, 0.2); y = filter(b, a, x);", ["a,b", "b,a"]),
        (FILTER + "y = filter(a, b, x);", ["b,a", "a,b"]),
        ("controller = 2; Cz = tf(1, [1 -2], 1);", ["controller", "Cz"]),
        ("[b, a] = butter(2, 0.5, 's'); num = b(3); den = [a(1) a(2) a(3)];", ["num,den"]),
        ("num = 1; den = poly(pole(tf(1, [1 0.5])));", ["num,den"]),
        (LAG + "Ts = 0;", ["num,den"]),
        ("Num = [1 2 3];", ["Num,1"]),
        ("[A, B, C, D] = zp2ss([], 0.5, 1);", ["tf(ss(A,B,C,D,-1))"]),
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
        ("a = [1 1]; b = firls(2, [0 1], a); b = 2 * b;", [0, 2], [1]),
        ("o = c2dOptions; o.method = 'tustin'; C = c2d(tf(2, [1 0]), 1, o);", [1, 1], [1, -1]),
        (
            "o = c2dOptions('Meth', 'tustin'); o.PrewarpFreq = pi/2; C = c2d(tf(pi, [1 0]), 1, o);",
            [2, 2],
            [1, -1],
        ),
        ("Ts = 1; den = [1 -exp(pole(tf(1, [1 log(2)])) * Ts)]; num = 1;", [1], [1, -0.5]),
        ("den = [1 -0.5]; num = 1 / sum(filter(1, den, [1 0])) * 3;", [2], [1, -0.5]),
        ("num = real(ifft([3 1])); den = double(0x2);", [1, 0.5], [1]),
        ("f = inline('2 * n + k', 'n', 'k'); num = f(1:2, 1); den = 1;", [3, 5], [1]),
        ("numd = [1 2]; dend = [1 0.5];", [1, 2], [1, 0.5]),
        ("Ad = 0.5; Bd = 2; Cd = 1; Dd = 0;", [0, 2], [1, -0.5]),
        ("taps = [1 2 3]; y = filter(taps, 1, randn(1, 9));", [1, 2, 3], [1]),
        ("h = 4 * fir1(2, 0.5, [1 0 1]);", [2, 0, 2], [1]),
        ("controller = fir1(5, 0.5, [1 0 0 0 0 1]);", [0.5, 0, 0, 0, 0, 0.5], [1]),
        ("[p, q] = butter(1, 0.5); p = 2 * p;", [1, 1], [1]),
        ("[a, b] = butter(1, 0.5); y = filter(a, b, x);", [0.5, 0.5], [1]),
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
        "global level; level = 1; f();\nfunction f(), persistent n; global level; level = 0xFF; end",
        "y = run_it(b, a, x); bode(tf(b, a, 1));\nfunction y = run_it(p, q, x), y = filter(p, q, x); end",
        "s = tf('s'); resolvent = inv(s * eye(2) - [0 1; 0 0]);",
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
        ("controller = filt(1, [1 -0.5]); controller.num = {2};", "powers of z or of z"),
        ("o.FractDelayApproxOrder = 1; C = c2d(tf(1, [1 1]), 1, o);", "only the options Method"),
        (LAG + "disp(evalc('den = 1'))", "may set any variable"),
        ("num = 0x10 / 3; den = 1;", "result of uint64"),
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
    [
        "[A, B, C, D] = ssdata(R);",
        "controller = ss(R.a, R.b, R.c, R.d, 0.1);",
        "controller = R + 1;",
        "controller = tf(1, [1 0], 0.1); pole(feedback(plant, controller, +1))",
    ],
)
def test_a_doubtful_sign_is_asked_for(tail):
    assert "--set feedback_sign=1" in refusal(REGULATED + tail + FORMAT).message


def test_a_continuous_plant_is_sampled_at_the_rate_of_the_controller():
    model = load("plant = tf(2, [1 0]); C = tf(1, [1 0], 0.25);" + FORMAT, system="C")
    assert model.design.plant == TransferFunction((0, F(1, 2)), (1, -1))
    assert any("zero-order hold at 0.25 s" in fact for fact in model.facts)


def test_the_x0_of_a_plot_is_not_the_controllers():
    assert not load(PLAIN + "x0 = [1; 2]; initial(ss(A, B, C, D, 1), x0)").design.system.x0
    assert load(PLAIN + "x0 = [1; 0]; x0(2) = 2; x0, disp(x0)").design.system.x0 == (1, 2)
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
        (PLAIN + "cfg.io.output_limit = [-1 1];", "write output_limit alone"),
        (PLAIN + "cfg.rounding = 'floor'; cfg.gain = 2; B = cfg.gain * B;", "write rounding alone"),
        (PLAIN + "cfg.roundng = 'floor';", "write rounding alone"),
        (PLAIN + "impl.frac_bits = 3;", "write frac_bits alone"),
        (LAG + FORMAT + "impl.delta = 0.5; realization = 'DDFI';", "write delta alone"),
        *(
            (PLAIN + f"{name} = {value};", f"did you mean {setting}?")
            for name, value, setting in (
                *(
                    ("maxError", 1, "error_limit"),
                    ("ADC_bits", 8, "adc_bits"),
                    ("decimaton", 4, "decimation"),
                ),
                *(("coef_bits", 8, "coefficient_bits"), ("acc_frac_bits", 8, "accumulator_frac_bits")),
                *(("OverflowAction", "'wrap'", "overflow"), ("structure", "'DFII'", "realization")),
                *(("fromats.y1", "[2 3]", "formats"), ("input_max", 4, "input_range")),
                *(("magnitude_limit = 1; bands", "[0 1]", "band"), ("Plant", "tf(1, [1 1])", "plant")),
            )
        ),
        *((PLAIN + text, "write error_limit = VALUE") for text in ("error_limit 0.1", "error_limit == 0.1")),
        (PLAIN + "setup();\nfunction setup(), rounding = 'floor'; end", "lost when this function returns"),
        (PLAIN + "decimation = 4; rate = 100 / decimation;", "--set decimation=VALUE"),
        (PLAIN + "Ts = 1; magnitude_limit = 1; band = [0 0.1]; w = 2 * band;", "--set band=VALUE"),
        (PLAIN + "range = [-4 4]; u = range(2);", "--set input_range=VALUE"),
        (PLAIN + "InputRange = [-4 4]; u = InputRange(2);", "--set input_range=VALUE"),
        (PLAIN + "magnitude_limit = 1; fs = 100; Fs = 1000;", "--set Ts=1/100 or --set Ts=1/1000"),
        (PLAIN + "ts = 1; tsr = 9; p = 2; [z, p, k] = tf2zp(1, [1 -5]);", "p holds poles"),
        ("error_limit = 1; clear all\n" + PLAIN, "clears the setting error_limit"),
        (PLAIN + "feedback_sign = 1;", "needs a variable plant"),
        ("#define ROUNDING_MODE FLOOR\n" + STRUCTS, "--set rounding"),
        ("#define REALISATION DFII\n" + STRUCTS, "did you mean realization"),
        ("#define OVERFLOW_MOD 1\n" + STRUCTS, "did you mean OVERFLOW_MODE"),
        ("#define SCALE 4\n" + STRUCTS, "did you mean .scale"),
        ('#include "settings.h"\n' + STRUCTS, "this header is not read"),
        (PLAIN + "range = 4;", "--set input_range=VALUE"),
        ("SOS = [1 2 1 1 0 0; 1 2 1 1 0 0]; G = [0.5; 0.1];" + FORMAT, "--system SOS,G applies it"),
        ("sos = [1 2 1 1 0 0]; gain = 5;" + FORMAT, "--system sos,gain applies it"),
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


def test_a_script_that_is_not_written_for_bmc_keeps_its_own_variables():
    own = "decimation = 4; rate = 8 / decimation; overflow = 0; max_overshoot = 5; ADC_bits = 12;"
    settings = {"int_bits": 4, "frac_bits": 12}
    assert load(LAG + own, settings=settings).design == load(LAG + FORMAT).design
    assert load(LAG + own, settings={**settings, "decimation": 2}).design.decimation == 2


def test_a_filter_that_was_replaced_is_checked_as_it_was():
    text = FILTER + "y = filter(b, a, x);\n[b, a] = butter(4, 0.4);" + FORMAT
    assert load(text, system="b@1,a@1").design == load(FILTER + FORMAT).design
    assert "no such system in that line" in refusal(text, system="b@3,a@3").message


@pytest.mark.parametrize("line", ["range (-4,4)", "range: [-4,4]"])
def test_a_range_in_other_words_is_refused(line):
    assert "does not set range" in refusal(f"{PLAIN}\n{line}", "model.ss").message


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
