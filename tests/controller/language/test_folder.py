"""The files beside a script, and `bmc_save.m`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import bmc
from bmc.controller.gather import gather
from bmc.controller.options import ControllerOptions
from bmc.controller.read import read
from bmc.source import Inputs, Source
from encoders.controller import convert
from tests.controller.support import FORMAT


def gathered(path):
    return gather(Inputs((Source.load(path),)), ControllerOptions())


def model_in(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.m").write_text(text)
    return read(gathered(folder / "main.m"), ControllerOptions())


@pytest.mark.parametrize(
    "main",
    [
        "parameters; num = gain; den = 1;",
        "run('parameters.m'); num = gain; den = 1;",
        "num = twice(1.5); den = 1;",
        "load data; num = gain; den = 1;",
        "gain = 3; load('data.mat', 'tuned'); num = gain * tuned.k / 2; den = 1;",
        "S = load('data.mat'); num = S.gain; den = 1;",
        "load 2-taps.txt; num = X2_taps(2, 1); den = 1;",
        "t = load('2-taps.txt'); load long.dat; num = t(2); den = 1; y = filter(num, den, long);",
        "if exist('data.mat', 'file'), load data.mat, end; num = gain; den = 1;",
        "num = hamming(3); den = 1; broken(num)",
    ],
)
def test_scripts_functions_and_data_beside_the_script(tmp_path, main):
    scipy.io.savemat(tmp_path / "data.mat", {"gain": 3.0, "tuned": {"k": 2.0}, "signal": np.zeros((2, 2, 2))})
    (tmp_path / "2-taps.txt").write_bytes(b"1, 2\r\n3e0\t-4\r\n\r\n")
    (tmp_path / "long.dat").write_text("0.5\n" * 60_000)
    files = {
        "parameters": "gain = twice(1.5);",
        "twice": "function y = twice(x)\ny = helper(x);\nend\nfunction y = helper(x)\ny = 2 * x;\nend",
        "hamming": "function y = hamming(x)\ny = x;",
        "broken": "function broken(x)\nif",
    }
    assert model_in(tmp_path, main=main + FORMAT, **files).design.system.num == (3,)


def test_a_fault_is_reported_in_the_file_that_holds_it(tmp_path):
    with pytest.raises(bmc.InputError, match=r"parameters\.m:2:8: unknown function 'pidtune'"):
        model_in(tmp_path, main="parameters\nnum = gain; den = 1;", parameters="\ngain = pidtune(1);")


def test_a_text_with_named_variables_may_set_anything(tmp_path):
    (tmp_path / "saved.txt").write_text("# name: den\n# type: scalar\n2\n")
    with pytest.raises(bmc.InputError, match="no plain table of numbers, and loading it may set any"):
        model_in(tmp_path, main="num = 1; den = 1; load saved.txt")


def test_a_script_that_runs_itself_is_refused(tmp_path):
    with pytest.raises(bmc.InputError, match="nested"):
        model_in(tmp_path, main="again", again="again")


def test_only_what_the_script_names_travels_with_it(tmp_path):
    model_in(
        tmp_path,
        main="first % not private\nload_me = 'second';",
        first="num = 1; den = 1;",
        second="",
        private="",
    )
    assert list(gathered(tmp_path / "main.m").attached) == ["first.m"]


def test_a_counterexample_replays_without_the_folder(tmp_path):
    (folder := tmp_path / "design").mkdir()
    scipy.io.savemat(folder / "data.mat", {"gain": 7.0})
    model_in(folder, main="load data.mat\ntaps" + FORMAT, taps="num = [gain gain]; den = 1;")
    bmc.check(folder / "main.m", properties=["overflow"], bound=4, out=tmp_path)
    shutil.rmtree(folder)
    (path,) = tmp_path.glob("*.json")
    assert bmc.replay(path).reproduced


SAVING = """pkg load control; pkg load signal;
P = c2d(ss([0 1; -4 -1], [0; 1], [1 0], 0), 0.1);
bmc_save('loop.m', c2d(tf([pi 1], [1 3]), 0.1, 'tustin'), 'plant', P, 'rounding', 'floor', 'frac_bits', 9);
bmc_save('taps', [1 0 -100 3] / 32768, 1); bmc_save('taps', [10 0 -100 3] / 32768, 1);
bmc_save('matrices.m', P.a, P.b, P.c, P.d);
bmc_save('sections.m', 'sos', [1 2 1 1 0.1 1e-20; 1 0 0 1 0 0], 'G', 0.5);
try, bmc_save('mine.m', P); catch problem, disp(problem.message); end
printf('%.17g ', P.a');
"""


@pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")
def test_bmc_save_in_octave(tmp_path):
    (tmp_path / "mine.m").write_text("mine")
    command = [
        "octave",
        "--no-gui",
        "--norc",
        "-q",
        "--path",
        Path(bmc.__file__).parent / "controller",
        "--eval",
        SAVING,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stderr
    refusal, numbers = done.stdout.splitlines()
    assert "was not written by bmc_save" in refusal
    assert (tmp_path / "mine.m").read_text() == "mine"
    loop, taps, matrices, sections = (
        read(gathered(tmp_path / f"{name}.m"), ControllerOptions(settings={"int_bits": 4})).design
        for name in ("loop", "taps", "matrices", "sections")
    )
    assert [float(x) for row in loop.plant.a for x in row] == list(map(float, numbers.split()))
    assert (matrices.system, loop.arithmetic.rounding, loop.arithmetic.signal.frac_bits) == (
        loop.plant,
        "floor",
        9,
    )
    expected = [[(20 * np.pi + 1) / 23, (1 - 20 * np.pi) / 23], [1, -17 / 23]]
    np.testing.assert_allclose(np.array(convert.padded(convert.normalized(loop.system)), float), expected)
    assert [x * 32768 for x in taps.system.num] == [10, 0, -100, 3]
    first = sections.system.sections[0]
    assert list(map(float, first.num + first.den)) == [0.5, 1, 0.5, 1, 0.1, 1e-20]
