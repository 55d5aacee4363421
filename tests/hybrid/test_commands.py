"""The command line and the library, end to end."""

import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
import z3

import bmc
from bmc.errors import InputError
from bmc.hybrid.runtime import Monitor, Sandbox
from bmc.source import Source
from tests.hybrid.helpers import EXAMPLES, TANK, problem
from tests.hybrid.language.test_read import ARCHIVE

STATE = {"wall": 10, "A": 1, "B": 2, "cycle": 0.5, "x": 8, "v": 2.5, "a": 1, "t": 0.5}


def test_a_counterexample_is_saved_and_replayed(cli):
    checked = cli("check", EXAMPLES / "robot_fails.kyx", "--json")
    [result] = checked.results
    assert (checked.status, result["property"], result["verdict"]) == (1, "safety", "violated")
    assert cli("replay", result["saved"]).status == 1
    assert cli("replay", result["saved"], "--model", EXAMPLES / "robot.kyx").status == 0


def test_a_log_s_violation_replays_without_the_log(cli, tmp_path):
    (log := tmp_path / "run.csv").write_bytes((EXAMPLES / "robot_run.csv").read_bytes())
    [result] = cli("monitor", EXAMPLES / "robot.kyx", "--log", log, "--json").results
    log.unlink()
    assert result["values"]["first_violation"] == "10"
    assert cli("replay", result["saved"]).status == 1


def test_an_unsupported_entry_is_refused_and_the_others_are_checked(cli, tmp_path):
    (tmp_path / "all.kyx").write_text(ARCHIVE)
    done = cli("check", "all.kyx", "--json")
    assert [(r["property"], r["verdict"]) for r in done.results] == [
        ("one: safety", "holds"),
        ("one more: safety", "holds"),
    ]
    assert done.status == 2 and "games" in done.stdout + done.stderr


def test_an_impossible_initial_condition_is_a_fault():
    report = bmc.check(Source.of("empty.kyx", problem("x > 1 & x^2 < 1 -> [x := 0;] x > 0")))
    assert [(r.property, r.verdict) for r in report.results] == [
        ("safety", "holds"),
        ("consistency", "violated"),
    ]


def test_export():
    for bound, expected in ((1, z3.unsat), (2, z3.sat)):
        [script] = bmc.export(EXAMPLES / "robot_fails.kyx", bound=bound).values()
        solver = z3.SolverFor("QF_NRA")
        solver.from_string(script)
        assert solver.check() == expected


def test_monitor_object():
    monitor = Monitor(Source.of("tank.kyx", TANK), settings={"full": 10})
    before = {"cycle": np.int64(2), "level": "0.1"}
    after = {"level": Decimal("0.3"), "flow": "0.2", "t": np.float32(1)}
    assert monitor.exact and monitor.check(before, after).margin == Decimal("0.1")
    assert "levelpost = " in monitor.check(before, after | {"level": 0.3}).broken[0]
    assert not monitor.check(before, after | {"t": math.nan})
    assert not monitor.check(before, after | {"cycle": 3})
    with pytest.raises(InputError, match="level before"):
        monitor.check({"cycle": 2}, after)


def test_sandbox():
    sandbox = Sandbox(EXAMPLES / "robot.kyx")
    action = sandbox.apply(STATE | {"x": 0}, {"a": 0.5})
    assert action.proposal and action.state == STATE | {"x": 0, "a": 0.5, "t": 0}
    for proposal in (
        {"a": 0.5},
        {"a": math.nan},
        {"a": -2, "x": 0},
        {"a": -9, "B": 9},
        {"b": 1},
        {"a": []},
        None,
    ):
        action = sandbox.apply(STATE, proposal)
        assert not action.proposal and action.monitored and action.state == STATE | {"a": -2, "t": 0}
    assert not sandbox.apply(STATE | {"v": -1}, {"a": 0}).monitored


def test_a_fallback_must_be_proved():
    tank = Source.of("tank.kyx", TANK.replace("] level <= full", "] (0 <= level & level <= full)"))
    sandbox = Sandbox(tank, "if (level > 1) {flow := -1;} else {flow := 0;}")
    assert sandbox.apply({"full": 5, "cycle": 1, "level": 4}, {"flow": 2}).state["flow"] == -1
    for fallback, message in (
        ("flow := 1;", "can fail"),
        ("flow := *;", "may have no"),
    ):
        with pytest.raises(InputError, match=message):
            Sandbox(tank, fallback)


def test_the_sandbox_example_saves_the_robot():
    done = subprocess.run(
        [sys.executable, EXAMPLES / "sandbox.py"], capture_output=True, text=True, check=True
    )
    alone, sandboxed = (float(line.split("x = ")[1].split(",")[0]) for line in done.stdout.splitlines())
    assert sandboxed <= 12 < alone


def test_a_sandbox_needs_a_proof():
    with pytest.raises(InputError, match="proved safe"):
        Sandbox(EXAMPLES / "robot_fails.kyx")


def test_a_relative_log_is_the_caller_s(tmp_path, monkeypatch):
    lines = (EXAMPLES / "robot_run.csv").read_text().splitlines()
    for name, rows, verdict in (("good", 4, "holds"), ("bad", 99, "violated")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.csv").write_text("\n".join(lines[:rows]))
        monkeypatch.chdir(tmp_path / name)
        report = bmc.monitor(EXAMPLES / "robot.kyx", log="run.csv", margins="margins.csv")
        assert report.results[0].verdict == verdict and (tmp_path / name / "margins.csv").exists()
