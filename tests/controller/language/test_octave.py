"""Our reader against Octave, on whole scripts and on single expressions."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bmc.batch.suite import own_folder
from bmc.controller.language.matlab.script import evaluate_script
from bmc.source import Source
from encoders.controller import convert
from encoders.controller.design import StateSpace
from tests.controller.support import FORMAT, load

FOLDER = Path(__file__).parent / "scripts"
# What each script's author means to be checked, in Octave's words.
MEANT = {
    "motor_zoh": "sampled",
    "lag_matched": "Dz",
    # Beside an integrator Octave matches the gain at s = 0.1/Ts, and MATLAB at 0.001/Ts.
    "pi_matched": "Dz * at(3 * (s + 4) / s, 1e-3 * 200) / at(Dz, exp(1e-3))",
    "third_order_zoh": "Gd",
    "butter_bandpass": "filt(b, a)",
    "cheby_sections": "filt(b, a)",
    "sections_with_gain": "zpk(z, p, k, -1)",
    # Octave's tf2ss chooses other states than MATLAB's.
    "canonical_form": "tf(ss(A, B, C, D, -1))",
    **dict.fromkeys(
        [
            "lead_tustin",
            "pid_filtered",
            "observer_place",
            "series_feedback",
            "state_space_loop",
            "prewarped_resonant",
            "lead_from_bode",
        ],
        "controller",
    ),
    **dict.fromkeys(
        [
            "butter_lowpass",
            "cheby_highpass",
            "cheby2_stop",
            "notch_by_hand",
            "cookbook_peaking",
            "tfdata_cells",
            "windowed_fir",
            "rounded_coefficients",
            "shelf_function",
            "scaled_and_simulated",
        ],
        "filt(num, den)",
    ),
    **dict.fromkeys(
        ["regulator_dlqr", "chain_by_loop", "van_loan", "bilinear_by_hand"], "ss(A, B, C, D, -1)"
    ),
}
SCRIPTS = {name: (FOLDER / f"{name}.m", meant) for name, meant in MEANT.items()}
SCRIPTS |= {path.stem: (path, "ss(A, B, C, D, -1)") for path in sorted(own_folder().glob("*.m"))}
SETUP = """a = 3; b = -2; v = [4 -5 6]; c = v'; M = [1 2 0; -1 3 4; 2 0 5];
S = ss([-1 2; 0 -3], [1; 1], [1 0], 0.5);"""
EXPRESSIONS = r"""
[a -b] | [a - b] | [a , -b] | [a - b +1] | [a' b'] | [a (b)] | [a, b]' | [v' c] | [1 -2; + 3 - 4 5]
[a ...@ b] | -2^2 | 2^-1 | 2^3^2 | -a' | 2^-b^2 | v.^2' | 1./v | 2.^v | 1.e2 | 5.\v | ~a + 1 | !0 | a != b
1:3+1 | 1d2 | 3j*2i | 0:0.1:0.5 | 5:-2:0 | size(1:0) | 0:pi/4:pi | (1:3)' * (1:2) | v + c | v > 0 & v < 5
a > 0 && b > 0 | [1+2i 3]' | [1+2i 3].' | M(2, :) | M(:, end) | M(:)' | M(end) | M([1 3], [3 1]) | M(M > 2)
v(v > 0) | c([1 1]) | v([1; 2]) | v([1 2; 3 1]) | M(end, v(1) - 2) | M(min(end, 5), 1) | M^3 | M^-1 | M \ c
v / M | M(:, 1:2) \ c | inv(M) | det(M) | [M; v] | [[], v] | [M, c; v, 1] | eye(2, 3) | zeros(2)
ones(size(v)) | diag(v) | diag(M) | diag(v, 1) | diag(M, -1) | blkdiag(M, 2, v) | kron(v, [1; 2])
repmat(v, 2, 2) | reshape(1:6, 2, []) | linspace(0, 1, 5) | logspace(0, 2, 3) | flipud(M) | fliplr(M)
flip(v) | triu(M) | tril(M, -1) | numel(M) | length(c) | size(c, 2) | isempty([]) | trace(M) | sum(M)
sum(M, 2) | sum([]) | prod(v) | cumsum(v) | cumprod(c) | mean(M) | diff(v) | dot(v, c) | max(M) | min(v, 0)
max(M, [], 2) | sort(v, 'descend') | find(v > 0) | any(M > 4) | all(v) | norm(v) | norm(M) | norm(M, 'fro')
rank(M) | norm(v, 1) | conv(v, [1 1]) | conv(c, [1 1]) | deconv([1 5 7], [1 2]) | poly(v) | poly(M)
polyval(v, c) | polyder(v) | sort(roots([1 -3 2])) | sort(abs(eig(M))) | expm(M / 9) | expm([0 1; 0 0])
sqrtm([4 1; 1 3]) | chol([4 1; 1 3]) | pinv([M; v]) | sqrt(v) | exp(b) | log(v) | log10(1000) | log2(8)
(-8)^(1/3) | abs(3 - 4i) | angle(-1) | sign(v) | round([-2.5 2.5 0.4]) | floor(v / 4) | ceil(v / 4)
fix(v / 4) | mod(v, 4) | rem(v, 4) | atan2(b, a) | hypot(a, b) | acos(0.3) | tanh(b) | cosd(60) | sind(180)
tand(45) | deg2rad(30) | factorial(5) | nextpow2(1000) | db2mag(6) | eps | ctrb(M, c) | obsv(M, v)
acker(M, c, [0.1 0.1 0.2]) | lqr(M, c, eye(3), 2) | dare(M / 9, c, eye(3), 1) | dcgain(S)
care(M, c, eye(3), 1) | dlyap(M / 9, eye(3)) | lyap(M, eye(3)) | dlqe(M / 9, eye(3), v, eye(3), 2) | zero(S)
S.a | sort(pole(S)) | tfdata(c2d(S, 0.1, 'tustin'), 'v') | tfdata(c2d(tf(S), 0.1, 'foh'), 'v')
ssdata(inv(S)) | S(1, 1).b | ssdata(ss2ss(S, [1 2; 0 1])) | dcgain(feedback(S, 0.5, +1))
dcgain(parallel(S, tf(1, [1 4]))) | cheb1ord(.2, .3, 1, 40) | pole(minreal(tf([1 1], [1 3 2])))
buttord(0.2, 0.3, 1, 40) | butter(3, 10, 's')(end) | sos2tf([1 2 1 1 0.1 0.2], 3) | sort(pole(c2d(S, 0.1)))
freqz(v, [2 1], 8) | freqz(v, [2 1], [10 20], 100) | filter(v, [2 1], c) | filter(1, [2 1], v) | bode(S, 2)
freqresp(S, 2) | freqresp(c2d(S, 0.1), 2) | lqe(M, eye(3), v, eye(3), 2) | find(v, 2) | find(v, 1, 'last')
kaiser(5, 3) | cheb2ord(.2, .3, 1, 40) | cell2mat({v})
ceil(0.14/0.02) | floor(0.3/0.1) | 0.1 + 0.2 == 0.3 | fix(-0.7/0.1) | floor(abs(-0.3/0.1)) | 0.1*3 > 0.3
round(1.005*100) | sign(0.1 + 0.2 - 0.3) | ceil(sum([0.1 0.2])*10) | ~(0.1*3 - 0.3) | find(0:0.1:0.4 == 0.3)
v(fliplr(v > 0)) | v(reshape(v > 0, 3, 1)) | v(logical([1 1 0])) | v(true(1, 3)) | v(sort(v > 0)) | false(2)
v(repmat(a > 0, 1, 3)) | v(+(v ~= 0)) | conv(1:5, v, 'same') | conv(c, [1 1], 'same') | conv(1:5, v, 'valid')
size({1, 2; 3, 4; 5, 6}) | {1, 2; 3, 4}{2, 1} | {1, 2; 3, 4}{2} | [{1, 2; 3, 4}{:}] | size(M, 3)
mod(-a, 0.7) | sort([1 NaN 0])(1:2) | bartlett(5) | tukeywin(7, 0.4) | firls(10, [0 .3 .4 1], [1 1 0 0])(:)
atand(v) | acosd(0.3) | asind(-0.5) | atan2d(b, a) | pow2db(20) | besseli(0, v) | polyvalm(v, M) | fft(v)
fft(c, 4) | ifft([1 2+1i 2-1i]) | ifft(v, 5) | fftshift(1:5) | ifftshift(1:5) | fftshift((1:4)')
double(0x7F) | ischar(v) | isnumeric(v) | isscalar(a) | isvector(M) | ss2zp(S.a, S.b, S.c, 0)
nnz(M) | isnan([1 NaN]) | isreal(1i) | impz(v, [2 1], 6)(:)
"""
CASES = [case.replace("@", "\n") for line in EXPRESSIONS.strip().splitlines() for case in line.split(" | ")]
EDITS = [
    "x = []; x(3) = 5",
    "x = c; x(5) = 1",
    "x = M; x(4, 5) = 1",
    "x = M; x(:, 2) = v",
    "x = M; x(2, :) = []",
    "x = M; x(:, [1 3]) = []",
    "x = v; x(end + 1) = 7",
    "x = v; x(2) = []",
    "x = M; x(x < 1) = 9",
    "x = M; x(:) = 1:9",
    "x = []; x(:, 2) = c",
    "x = []; x(2, :) = v",
    "[~, x] = max(v)",
    *(
        f"[z, p, k] = {design}; [n, d] = zp2tf(z, p, real(k)); x = polyval(n, v) ./ polyval(d, v)"
        for design in ("buttap(5)", "cheb1ap(4, 1)", "cheb1ap(3, 1)", "cheb2ap(5, 30)", "cheb2ap(4, 30)")
    ),
    "global g; g = 2; x = sqrt(g)",
    "m = v > 0; m(2) = []; x = v(m)",
    "for k = 1:3, m(k) = v(k) ~= 0; end; x = v(m)",
    "u = cell(2, 2); u{2, 1} = v; u{3, 2} = 7; x = [u{2, 1}, size(u), u{end, end}]",
    "x = 0; for u = {1, 5}, x = x + u{1}; end",
    "q.r = 4; x = q.('r')",
    "[x, ~] = kaiserord([1000 1500], [1 0], [0.05 0.01], 8000)",
    "switch a > 0, case 1, x = isequal(true, 1); otherwise, x = 5; end",
    "[V, E] = eig(M); x = V * E / V",
    "x = [hamming(5), hann(5), blackman(5)]",
    "[~, x] = size(v)",
    "[~, x] = bode(S, 2)",
    "[~, x] = freqz(v, 1, 4, 100)",
    "f = @sqrt; x = f(4); x++",
    "[~, x] = deconv(v, [2 1])",
    "q.r.s = v; q.r.s(2) = 0; x = q.r.s",
    "u = {1, v}; u{3} = 2; x = u{end} * u{2}",
    "x = 0; for k = M, x = x + k; end",
    "f = @(t) t * a; a = 0; x = f(2)",
    "T = S; T.b(2) = 7; x = T.b",
    "x = 0; for k = 1:5, if k == 2, continue, elseif k > 3, break, end, x += k; end",
]
STATEMENTS = [f"x = {case}" for case in CASES] + EDITS
SHOW = """
function show(name, x)
  printf('\\n@%s %d %d', name, rows(x), columns(x)); printf(' %.17g', real(x.'), imag(x.')); printf('\\n');
end
function value = at(system, x)
  [num, den] = tfdata(system, 'v'); value = polyval(num, x) / polyval(den, x);
end
function show_system(name, system)
  if isa(system, 'ss')
    show(name, [system.a, system.b; system.c, system.d]);
  else
    [num, den] = tfdata(system, 'v');
    show(name, [zeros(1, numel(den) - numel(num)), num; den] / den(1));
  end
end
"""


@pytest.fixture(scope="module")
def octave(tmp_path_factory):
    """Everything in one run, since Octave is slow to start."""
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed (Debian: octave, octave-control, octave-signal)")
    lines = ["pkg load control; pkg load signal;", SHOW]
    lines += [f"clear -v; {SETUP} {text}; show('{k}', x);" for k, text in enumerate(STATEMENTS)]
    for name, (path, meant) in SCRIPTS.items():
        # `clear all` would take our own functions with it.
        text = path.read_text().replace("clear all", "clear -v")
        lines += ["clear -v", text, f"show_system('{name}', {meant});"]
    program = tmp_path_factory.mktemp("octave") / "comparison.m"
    program.write_text("\n".join(lines))
    done = subprocess.run(
        ["octave", "--no-gui", "--norc", "-q", program], capture_output=True, text=True, timeout=250
    )
    if "is not installed" in done.stderr:
        pytest.skip("Octave lacks its control or signal package")
    assert done.returncode == 0, done.stderr
    shown = {}
    for name, height, width, *numbers in (
        line[1:].split() for line in done.stdout.splitlines() if line[:1] == "@"
    ):
        real, imaginary = np.array(numbers, float).reshape(2, int(height), int(width))
        shown[name] = real + 1j * imaginary
    return shown


def test_every_script_is_compared():
    assert {path.stem for path in FOLDER.glob("*.m")} == set(MEANT)
    assert len(MEANT) >= 20


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_gives_the_system_that_octave_gives(octave, name):
    system = load(SCRIPTS[name][0].read_text() + FORMAT).design.system
    if isinstance(system, StateSpace) and name != "canonical_form":
        ours = [left + right for left, right in zip(system.a + system.c, system.b + system.d, strict=True)]
    else:
        ours = convert.padded(convert.transfer_function(system))
    np.testing.assert_allclose(np.array(ours, float), octave[name].real, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("number", range(len(STATEMENTS)), ids=STATEMENTS)
def test_a_statement_gives_the_value_that_octave_gives(octave, number):
    x = evaluate_script(Source.of("x.m", f"{SETUP} {STATEMENTS[number]};"), {}).variables["x"].value
    assert x.shape == octave[str(number)].shape
    np.testing.assert_allclose(np.array(x.rows, complex), octave[str(number)], rtol=1e-9, atol=1e-12)
