"""From `bmc check` to replay and to a test of the user's own function; and with a script beside the code."""

import subprocess
from pathlib import Path

import pytest

import bmc
from bmc.controller.firmware.compiler import clang
from bmc.result import Verdict
from tests.controller.firmware.compiled import needs_gcc
from tests.product.samples import EXAMPLES

FOLDER = EXAMPLES / "firmware"
PI = {"function": "pi_step", "init": ["pi_init"]}
GAINS = {"kp": 2048, "ki": 4100, "input_range": "[0 3000]"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    report = bmc.check(FOLDER / "speed_pi.c", **PI, settings=GAINS, out=tmp_path_factory.mktemp("out"))
    return Path(report.results[0].saved)


def test_replay_needs_no_compiler(saved, monkeypatch):
    monkeypatch.setattr(clang, "compile_program", None)
    monkeypatch.setattr(clang, "find_spec", None)
    assert bmc.replay(saved).reproduced


def test_replay_on_repaired_code_shows_the_failure_gone(saved, tmp_path):
    (repaired := tmp_path / "pi.c").write_text("#define ANTI_WINDUP\n" + (FOLDER / "speed_pi.c").read_text())
    assert bmc.replay(saved, model=repaired).reproduced is False


@needs_gcc
def test_the_emitted_test_fails_until_the_code_is_repaired(saved, tmp_path):
    ((name, text),) = bmc.emit(saved).items()
    (tmp_path / name).write_text(text)
    command = next(line for line in text.split("\n") if " cc " in line).strip("/* ").split()
    statuses = []
    for flags in ([], ["-DANTI_WINDUP"]):
        subprocess.run([*command, *flags], cwd=tmp_path, check=True)
        statuses.append(subprocess.run(["./a.out"], cwd=tmp_path, capture_output=True).returncode)
    assert statuses == [1, 0]


@pytest.mark.parametrize(("scale", "verdict"), [(32768, Verdict.HOLDS), (32000, Verdict.VIOLATED)])
def test_the_design_is_compared_in_raw_units(scale, verdict):
    settings = {"input_range": "[-16384 16383]", "input_scale": 32768, "output_scale": scale}
    given = {"against": FOLDER / "smooth.m", "properties": ["quantization-error"], "limit": 20}
    (result,) = bmc.check(FOLDER / "smooth.c", settings=settings, **given).results
    assert result.verdict is verdict


def test_the_range_of_a_double_is_shown_briefly(cli, tmp_path):
    (tmp_path / "half.c").write_text("double step(double x) { return x / 2; }")
    assert "x in [-1.797693e+308, 1.797693e+308]" in cli("check", "half.c").stdout
