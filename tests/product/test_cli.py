import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import psutil
import pytest

from tests.product.samples import EXAMPLES, ROOT

GOOD, FAILING = EXAMPLES / "controller.m", EXAMPLES / "controller_fails.m"
# The second specification holds, but only a solver that factors a 61-bit prime could tell.
ENDLESS = """MODULE main
FROZENVAR a : unsigned word[64]; b : unsigned word[64];
INVARSPEC TRUE
INVARSPEC a < 0ud64_2 | b < 0ud64_2 | a > 0ud64_4294967295 | b > 0ud64_4294967295
  | a * b != 0ud64_2305843009213693951
"""


def test_help_loads_no_solver_and_version_names_it(cli):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bmc", "check", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"z3", "pysmt", "numpy", "oxidd", "lark", "matplotlib"}
    assert "(z3 " in cli("--version").stdout


def test_a_batch_reports_a_bad_file_and_checks_the_rest(cli, tmp_path):
    (tmp_path / "bad.smv").write_text("MODULE main\nVAR x : boolean;\nINVARSPEC y\n")
    models = [FAILING, "bad.smv", "absent.m", EXAMPLES / "smv/crossing.smv", EXAMPLES / "hybrid/robot.kyx"]
    outcome = cli("check", *models, "--json", "--junit", "r.xml", "--html", "r.html", "--plot", "r.svg")
    document = json.loads(outcome.stdout)
    jsonschema.validate(document, json.loads((ROOT / "bmc/schemas/results.json").read_text()))
    assert outcome.status == 2 and "bad.smv:3:11:" in outcome.stderr
    assert [error["file"] for error in document["errors"]] == ["bad.smv", "absent.m"]
    assert len({result["model"] for result in outcome.results}) == 3
    violated = [result for result in outcome.results if result["verdict"] == "violated"]
    assert all(result["replayed"] and (tmp_path / result["saved"]).exists() for result in violated)
    suites = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert (suites.get("failures"), suites.get("errors")) == (str(len(violated)), "2")
    assert (tmp_path / "r.html").read_text().count("<img") >= len(violated)
    assert "quantization-error" in (tmp_path / "r.svg").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", GOOD, "--fault", "f"], "--fault does not apply to controllers"),
        (["check", GOOD, "--bound", "-1"], "--bound must be at least 0"),
        (["check", GOOD, "--timeout", "nan"], "--timeout must be"),
        (["check", GOOD, "--set", "x"], "NAME=VALUE"),
        (["check", GOOD, "--property", "stabilty"], "did you mean stability"),
        (["check", GOOD, "--plot", "x.doc"], ".png"),
        (["check", GOOD, "--cluster", "tcp://127.0.0.1:port"], "--cluster takes an address"),
        (["check", ROOT / "LICENSE"], "the endings are"),
        (["tune", EXAMPLES / "tmr.sm"], "does not apply to stochastic models"),
        (["replay", GOOD], "is not a counterexample"),
    ],
)
def test_bad_usage_is_status_2_with_a_cause(cli, words, message):
    outcome = cli(*words)
    assert outcome.status == 2 and message in outcome.stderr and "Traceback" not in outcome.stderr


def test_one_set_takes_several_values_and_a_matrix_keeps_its_commas(cli):
    outcome = cli("check", FAILING, "--set", "frac_bits=12, input_range=[-0.5,0.5],int_bits=3")
    assert outcome.status == 0 and "<3,12>" in outcome.stdout and "[-0.5, 0.5]" in outcome.stdout


def test_nothing_is_overwritten_by_mistake(cli, tmp_path):
    shutil.copy(GOOD, tmp_path / "a.m")
    shutil.copy(EXAMPLES / "smv/crossing.smv", tmp_path / "b.smv")
    (tmp_path / "old.html").write_text("kept")
    assert cli("check", "--html", "a.m", GOOD).status == 2
    assert cli("check", "absent.m", "--html", "old.html").status == 2
    assert (tmp_path / "a.m").read_text() == GOOD.read_text()
    assert (tmp_path / "old.html").read_text() == "kept"


@pytest.mark.parametrize("words", [["check"], ["check", "--json"], ["emit", "--out", "-"]])
def test_a_closed_output_does_not_look_like_a_violation(words, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "bmc", *words, GOOD]
    done = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_timeout_is_unknown_and_status_3(cli, tmp_path):
    (tmp_path / "m.smv").write_text(ENDLESS)
    outcome = cli("check", "m.smv", "--index", "1", "--engine", "smt", "--timeout", "1", "--json")
    assert outcome.status == 3 and "time" in outcome.results[0]["reason"]
    assert outcome.stderr == ""


@pytest.mark.parametrize("files", [["m.smv"], ["m.smv", "m.smv"]])
def test_ctrl_c_keeps_finished_results_and_leaves_no_process(files, tmp_path):
    (tmp_path / "m.smv").write_text(ENDLESS)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "bmc", "check", GOOD, *files, "--json", "--jobs", str(len(files))]
    process = psutil.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, start_new_session=True
    )
    os.close(terminal)
    shown = b""
    while b"m.smv: a <" not in shown:  # The status line, which only a terminal gets.
        shown += os.read(screen, 4096)
    family = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    document = json.loads(process.communicate()[0])
    os.close(screen)
    assert process.returncode == 130 and document["interrupted"]
    assert ("m.smv", "holds") in {(result["model"], result["verdict"]) for result in document["results"]}
    assert family and all(has_ended(child) for child in family)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or process.wait(5) is None
    except psutil.NoSuchProcess:
        return True
